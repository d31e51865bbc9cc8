"""A gradient step on an Equinox module."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np


def loss(layer: Any, inputs: Any) -> Any:
    return jnp.sum(layer(inputs) ** 2)


def outputs_around_step(inputs: Any) -> Any:
    layer = eqx.nn.Linear(2, 1, key=jax.random.PRNGKey(0))
    updates = jax.tree_util.tree_map(lambda g: -0.1 * g, eqx.filter_grad(loss)(layer, inputs))
    return layer(inputs), eqx.apply_updates(layer, updates)(inputs)


before, after = eqx.filter_jit(outputs_around_step)(jnp.ones(2))
# Both weights and the bias fall by a fifth of the output.
np.testing.assert_allclose(after, 0.4 * np.asarray(before), rtol=1e-4)
