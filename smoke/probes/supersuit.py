"""Shrink and stack the frames of Cooperative Pong, and step it as a vector of environments."""

import importlib
import pkgutil

import numpy as np
import supersuit
from pettingzoo import butterfly

games = [module.name for module in pkgutil.iter_modules(butterfly.__path__)]
name = max(game for game in games if game.startswith("cooperative_pong_v"))
pong = importlib.import_module(f"pettingzoo.butterfly.{name}")
environment = pong.parallel_env(render_mode="rgb_array")
environment = supersuit.color_reduction_v0(environment, mode="B")
environment = supersuit.resize_v1(environment, x_size=32, y_size=32)
environment = supersuit.frame_stack_v1(environment, 3)
vector = supersuit.pettingzoo_env_to_vec_env_v1(environment)
vector = supersuit.concat_vec_envs_v1(vector, 2, num_cpus=0)
vector.reset(seed=0)
for _ in range(3):
    observations, rewards, *_ = vector.step(np.ones(4, int))
assert observations.shape == (4, 32, 32, 3) and observations.any()
assert np.isfinite(rewards).all()
