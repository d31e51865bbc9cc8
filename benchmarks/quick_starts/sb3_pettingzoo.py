import supersuit
from pettingzoo.butterfly import pistonball_v6
from stable_baselines3 import PPO

env = supersuit.color_reduction_v0(pistonball_v6.parallel_env(n_pistons=4), mode="B")
env = supersuit.frame_stack_v1(supersuit.resize_v1(env, x_size=84, y_size=84), 3)
env = supersuit.pettingzoo_env_to_vec_env_v1(env)
env = supersuit.concat_vec_envs_v1(env, 1, num_cpus=1, base_class="stable_baselines3")
PPO("CnnPolicy", env, n_steps=8, batch_size=32, n_epochs=1).learn(32)
