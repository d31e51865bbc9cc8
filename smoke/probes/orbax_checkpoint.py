"""Save the parameters after a gradient step, and restore them."""

import tempfile

import jax
import jax.numpy as jnp
import numpy as np
import orbax.checkpoint as ocp

step = jax.jit(lambda w: w - 0.25 * jax.grad(lambda v: jnp.sum(v**2))(w))
parameters = {"weights": step(np.array([2.0, 4.0], np.float32))}
checkpointer = ocp.Checkpointer(ocp.PyTreeCheckpointHandler())
with tempfile.TemporaryDirectory() as folder:
    checkpointer.save(folder + "/step", parameters)
    restored = checkpointer.restore(folder + "/step")
np.testing.assert_allclose(restored["weights"], [1.0, 2.0], rtol=1e-5)
