"""A gradient step through jax.scipy, whose linear algebra calls SciPy's LAPACK."""

from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy.linalg
import jax.scipy.special
import jax.scipy.stats
import numpy as np
import scipy.linalg

MATRIX = np.array([[4.0, 2.0], [2.0, 3.0]], np.float32)


@jax.jit
def step(mean: Any, matrix: Any) -> Any:
    gradient = jax.grad(lambda m: -jnp.sum(jax.scipy.stats.norm.logpdf(0.0, m)))(mean)
    return mean - 0.5 * gradient, jax.scipy.linalg.cholesky(matrix)


stepped, factor = step(np.array([2.0, 4.0], np.float32), MATRIX)
np.testing.assert_allclose(stepped, [1.0, 2.0], rtol=1e-5)
np.testing.assert_allclose(factor, scipy.linalg.cholesky(MATRIX), rtol=1e-5)
