"""One step of Q-learning, and the greedy action after it."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import rlax


def loss(values: Any) -> Any:
    action, reward, discount = jnp.array(0), jnp.array(1.0), jnp.array(0.5)
    return rlax.l2_loss(rlax.q_learning(values, action, reward, discount, jnp.array([2.0, 4.0])))


@jax.jit
def step(values: Any) -> Any:
    stepped = values - jax.grad(loss)(values)
    return stepped, rlax.greedy().sample(jax.random.PRNGKey(0), stepped)


values, action = step(np.array([0.0, 1.0], np.float32))
np.testing.assert_allclose(values, [3.0, 1.0], rtol=1e-5)
assert int(action) == 0
