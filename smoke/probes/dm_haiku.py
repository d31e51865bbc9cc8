"""A gradient step on a Haiku network."""

from typing import Any

import haiku as hk
import jax
import jax.numpy as jnp
import numpy as np


def forward(inputs: Any) -> Any:
    hk.next_rng_key()
    return hk.nets.MLP([1], w_init=hk.initializers.Constant(1.0))(inputs)


network = hk.transform(forward)


@jax.jit
def output_after_step(inputs: Any) -> Any:
    key = jax.random.PRNGKey(0)
    parameters = network.init(key, inputs)
    gradient = jax.grad(lambda p: jnp.sum(network.apply(p, key, inputs) ** 2))(parameters)
    stepped = jax.tree_util.tree_map(lambda p, g: p - 0.1 * g, parameters, gradient)
    return network.apply(stepped, key, inputs)


# The output is 2, so both weights and the bias fall by 0.4.
np.testing.assert_allclose(output_after_step(np.ones((1, 2), np.float32)), [[0.8]], rtol=1e-5)
