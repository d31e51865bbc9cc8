"""The one kind of network that every agent uses."""

from __future__ import annotations

import haiku as hk
import jax

from smoke.plain_jax.environments import Array


def mlp(inputs: Array, outputs: int, width: int = 64) -> Array:
    """Its last layer starts at zero, so no seed gives an untrained policy that is good by luck."""
    initializer = hk.initializers.VarianceScaling(2.0, distribution="uniform")
    for _ in range(2):
        inputs = jax.nn.relu(hk.Linear(width, w_init=initializer)(inputs))
    return hk.Linear(outputs, w_init=hk.initializers.Constant(0.0))(inputs)
