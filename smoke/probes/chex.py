"""A gradient step on a chex dataclass, under chex's assertions."""

from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np


@chex.dataclass
class Parameters:
    weights: chex.Array


def loss(parameters: Any) -> Any:
    chex.assert_shape(parameters.weights, (2,))
    chex.assert_type(parameters.weights, float)
    return jnp.sum(parameters.weights**2)


@jax.jit
def step(parameters: Any) -> Any:
    gradient = jax.grad(loss)(parameters)
    chex.assert_equal_shape([parameters.weights, gradient.weights])
    return parameters.replace(weights=parameters.weights - 0.25 * gradient.weights)


start: Any = Parameters
stepped = step(start(weights=np.array([2.0, 4.0], np.float32)))
chex.assert_tree_all_finite(stepped)
np.testing.assert_allclose(stepped.weights, [1.0, 2.0], rtol=1e-5)
