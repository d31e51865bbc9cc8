"""The networks that the agents share."""

from __future__ import annotations

import haiku as hk
import jax
import jax.numpy as jnp

from smoke.plain_jax.environments import Array

WIDTH = 64


def mlp(inputs: Array, outputs: int) -> Array:
    """Its last layer starts at zero, so no seed gives an untrained policy that is good by luck."""
    initializer = hk.initializers.VarianceScaling(2.0, distribution="uniform")
    for _ in range(2):
        inputs = jax.nn.relu(hk.Linear(WIDTH, w_init=initializer)(inputs))
    return hk.Linear(outputs, w_init=hk.initializers.Constant(0.0))(inputs)


def cartpole_mlp(states: Array, outputs: int) -> Array:
    """The pole's angle matters most and is the smallest number, so bring all four to one scale."""
    return mlp(states / jnp.array([1.0, 1.0, 0.1, 0.5]), outputs)


def critic_mlp(states: Array, actions: Array, outputs: int) -> Array:
    return mlp(jnp.concatenate([states, jnp.clip(actions, -1, 1)], axis=-1), outputs)
