"""One update by Brax's own PPO trainer, on its simplest environment."""

import os
from functools import partial
from importlib import import_module, util

os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"  # compiling takes longer than this training

import jax
import numpy as np
from brax import envs

LEARNING_RATE = 0.01
TINY = {
    "num_timesteps": 4,
    "episode_length": 4,
    "num_envs": 2,
    "num_eval_envs": 2,
    "unroll_length": 2,
    "batch_size": 2,
    "num_minibatches": 1,
    "learning_rate": LEARNING_RATE,
    "normalize_observations": True,
    "max_devices_per_host": 1,
}

# A real body takes many seconds to compile. Brax 0.0.14 rearranged its trainers.
if util.find_spec("brax.training.agents"):
    from brax.training.agents.ppo import networks, train

    linear = partial(
        networks.make_ppo_networks, policy_hidden_layer_sizes=(), value_hidden_layer_sizes=()
    )
    _, parameters, metrics = train.train(
        envs.get_environment("fast"), network_factory=linear, num_updates_per_batch=1, **TINY
    )
else:
    _, parameters, metrics = import_module("brax.training.ppo").train(
        envs.create_fn("fast"), log_frequency=1, num_update_epochs=1, **TINY
    )

# The policy's biases start at zero, and Adam's first step has the size of the learning rate.
biases = [leaf for leaf in jax.tree_util.tree_leaves(parameters[1]) if leaf.ndim == 1]
np.testing.assert_allclose(np.abs(np.concatenate(biases)).max(), LEARNING_RATE, rtol=0.02)
assert np.isfinite(metrics["eval/episode_reward"])
