"""A gradient step in bfloat16."""

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np

weights = jnp.asarray(np.array([2.0, 4.0], np.float32), jnp.bfloat16)
stepped = jax.jit(lambda w: w - 0.25 * jax.grad(lambda v: jnp.sum(v * v))(w))(weights)
assert stepped.dtype.name == np.dtype(ml_dtypes.bfloat16).name
np.testing.assert_allclose(np.asarray(stepped).astype(np.float32), [1.0, 2.0])
