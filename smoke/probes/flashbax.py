"""Fill a replay buffer under jit, and take a gradient step on a sample from it."""

from typing import Any

import flashbax
import jax
import jax.numpy as jnp
import numpy as np

buffer = flashbax.make_flat_buffer(max_length=8, min_length=2, sample_batch_size=2)


@jax.jit
def step(value: Any) -> Any:
    transition = {"reward": jnp.array(3.0)}
    state = buffer.init(transition)
    for _ in range(3):
        state = buffer.add(state, transition)
    rewards = buffer.sample(state, jax.random.PRNGKey(0)).experience.first["reward"]
    return value - 0.5 * jax.grad(lambda v: jnp.mean((v - rewards) ** 2))(value)


np.testing.assert_allclose(step(0.0), 3.0, rtol=1e-5)
