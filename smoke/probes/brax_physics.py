"""Push the cart of Brax's inverted pendulum. Unlike `fast`, a body is loaded through MuJoCo."""

import os

os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"  # compiling takes longer than this step

import jax
import jax.numpy as jnp
import numpy as np
from brax import envs

environment = envs.create("inverted_pendulum", auto_reset=False)
state, step = jax.jit(environment.reset)(jax.random.PRNGKey(0)), jax.jit(environment.step)
left, right = (np.asarray(step(state, jnp.array([push])).obs) for push in (-1.0, 1.0))
assert np.isfinite([left, right]).all() and np.abs(left - right).max() > 0.01
