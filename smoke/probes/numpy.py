"""A gradient step in jax on NumPy's arrays, and back."""

import jax
import jax.numpy as jnp
import numpy as np

weights = np.array([[2.0, 4.0]], np.float32)
step = jax.jit(lambda w: w - 0.25 * jax.grad(lambda v: jnp.sum(v @ v.T))(w))
np.testing.assert_allclose(np.asarray(step(jnp.asarray(weights))), weights / 2, rtol=1e-5)
assert np.isfinite(jax.random.uniform(jax.random.PRNGKey(0)))
