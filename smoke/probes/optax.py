"""One step of clipped Adam, whose first step has the size of the learning rate."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

optimizer = optax.chain(optax.clip_by_global_norm(1.0), optax.adam(optax.constant_schedule(0.5)))


def loss(parameters: Any) -> Any:
    return jnp.sum(optax.huber_loss(parameters["weights"], jnp.zeros(2)))


@jax.jit
def step(parameters: Any) -> Any:
    updates, _ = optimizer.update(jax.grad(loss)(parameters), optimizer.init(parameters))
    return optax.apply_updates(parameters, updates)


stepped = step({"weights": np.array([2.0, -4.0], np.float32)})
np.testing.assert_allclose(stepped["weights"], [1.5, -3.5], rtol=1e-3)
