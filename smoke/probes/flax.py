"""A gradient step on a Linen network."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np


class Network(nn.Module):
    @nn.compact
    def __call__(self, inputs: Any) -> Any:
        return nn.relu(nn.Dense(1, kernel_init=jax.nn.initializers.ones)(inputs))


@jax.jit
def output_after_step(inputs: Any) -> Any:
    network = Network()
    parameters = network.init(jax.random.PRNGKey(0), inputs)
    gradient = jax.grad(lambda p: jnp.sum(network.apply(p, inputs) ** 2))(parameters)
    stepped = jax.tree_util.tree_map(lambda p, g: p - 0.1 * g, parameters, gradient)
    return network.apply(stepped, inputs)


# The output is 2, so both weights and the bias fall by 0.4.
np.testing.assert_allclose(output_after_step(np.ones((1, 2), np.float32)), [[0.8]], rtol=1e-5)
