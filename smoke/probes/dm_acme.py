"""A gradient step through the Gaussian policy head of Acme's JAX agents."""

from typing import Any

import haiku as hk
import jax
import jax.numpy as jnp
import numpy as np
from acme.jax import networks, utils

head = hk.without_apply_rng(hk.transform(lambda x: networks.MultivariateNormalDiagHead(1)(x)))


@jax.jit
def losses_around_step(observation: Any) -> Any:
    inputs = utils.add_batch_dim(observation)

    def loss(parameters: Any) -> Any:
        return jnp.sum((head.apply(parameters, inputs).mean() - 1.0) ** 2)

    parameters = head.init(jax.random.PRNGKey(0), inputs)
    stepped = jax.tree_util.tree_map(
        lambda p, g: p - 0.25 * g, parameters, jax.grad(loss)(parameters)
    )
    return loss(parameters), loss(stepped)


# With an observation of zeros only the mean's bias learns, and it goes half of the way.
np.testing.assert_allclose(losses_around_step(np.zeros(2, np.float32)), [1.0, 0.25], rtol=1e-4)
