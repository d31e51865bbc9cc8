"""A gradient step on the mean of a diagonal Gaussian, and a categorical passed into jit."""

from typing import Any

import distrax
import jax
import jax.numpy as jnp
import numpy as np


def loss(mean: Any) -> Any:
    return -distrax.MultivariateNormalDiag(mean, jnp.ones(2)).log_prob(jnp.zeros(2))


@jax.jit
def step(mean: Any, choice: Any) -> Any:
    action = choice.sample(seed=jax.random.PRNGKey(0))
    return mean - 0.5 * jax.grad(loss)(mean), choice.entropy(), choice.log_prob(action)


coin = distrax.Categorical(logits=jnp.zeros(2))
stepped, entropy, log_probability = step(np.array([2.0, 4.0], np.float32), coin)
np.testing.assert_allclose(stepped, [1.0, 2.0], rtol=1e-5)
np.testing.assert_allclose([entropy, -log_probability], np.log(2), rtol=1e-5)
