"""Step Pendulum under jit, and take the gradient of its reward."""

from typing import Any

import gymnax
import jax
import jax.numpy as jnp
import numpy as np

environment, parameters = gymnax.make("Pendulum-v1")


def reward(torque: Any) -> Any:
    key = jax.random.PRNGKey(0)
    _, state = environment.reset(key, parameters)
    return jnp.sum(environment.step(key, state, torque, parameters)[2])


# A torque costs a thousandth of its square.
gradient = jax.jit(jax.grad(reward))(np.ones(1, np.float32))
np.testing.assert_allclose(gradient, [-0.002], rtol=1e-3)
