import ale_py  # noqa: F401
from stable_baselines3 import A2C
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.vec_env import VecFrameStack

env = VecFrameStack(make_atari_env("ALE/Tetris-v5", n_envs=2, seed=0), n_stack=4)
A2C("CnnPolicy", env, verbose=1).learn(total_timesteps=50)
