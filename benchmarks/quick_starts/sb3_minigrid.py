import gymnasium
from minigrid.wrappers import FlatObsWrapper
from stable_baselines3 import PPO

env = FlatObsWrapper(gymnasium.make("MiniGrid-Empty-5x5-v0"))
PPO("MlpPolicy", env, n_steps=128).learn(128)
