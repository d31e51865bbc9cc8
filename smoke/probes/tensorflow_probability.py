"""A gradient step on the mean of a diagonal Gaussian, as in a policy's head."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from tensorflow_probability.substrates import jax as tfp


def policy(mean: Any) -> Any:
    return tfp.distributions.MultivariateNormalDiag(loc=mean, scale_diag=jnp.ones(2))


@jax.jit
def step(mean: Any) -> Any:
    gradient = jax.grad(lambda m: -policy(m).log_prob(jnp.zeros(2)))(mean)
    return mean - 0.5 * gradient, policy(mean).sample(seed=jax.random.PRNGKey(0))


stepped, action = step(np.array([2.0, 4.0], np.float32))
np.testing.assert_allclose(stepped, [1.0, 2.0], rtol=1e-5)
# Outside jit it is given real arrays, whose type has changed, and not tracers.
np.testing.assert_allclose(policy(action).log_prob(action), -np.log(2 * np.pi), rtol=1e-5)
