"""Step Brax's simplest environment under jit, and take a gradient through the step."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from brax import envs

# A real body takes many seconds to compile.
environment = envs.create("fast", auto_reset=False)


def reward(scale: Any) -> Any:
    state = environment.reset(jax.random.PRNGKey(0))
    return scale * jnp.sum(environment.step(state, jnp.ones(1)).reward)


# The reward is the position after one push of 0.02 seconds.
np.testing.assert_allclose(jax.jit(jax.grad(reward))(1.0), 0.02**2, rtol=1e-3)
