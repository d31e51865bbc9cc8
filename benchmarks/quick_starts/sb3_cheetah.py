from stable_baselines3 import TD3
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

env = VecNormalize(make_vec_env("HalfCheetah-v4"))
model = TD3("MlpPolicy", env, buffer_size=1000, batch_size=16, train_freq=10, gradient_steps=1)
model.learn(total_timesteps=200).save("td3")
