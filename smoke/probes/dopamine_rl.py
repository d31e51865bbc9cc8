"""A gradient step on Dopamine's CartPole network, with its DQN agent's optimizer and loss."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from dopamine.jax import losses, networks
from dopamine.jax.agents.dqn import dqn_agent

network = networks.ClassicControlDQNNetwork(num_actions=2, num_layers=1, hidden_units=4)
optimizer = dqn_agent.create_optimizer("adam", learning_rate=0.01)


@jax.jit
def losses_around_step(state: Any) -> Any:
    def loss(parameters: Any) -> Any:
        return jnp.mean(losses.huber_loss(jnp.full(2, 9.0), network.apply(parameters, state)[0]))

    parameters = network.init(jax.random.PRNGKey(0), state)
    updates, _ = optimizer.update(jax.grad(loss)(parameters), optimizer.init(parameters))
    return loss(parameters), loss(optax.apply_updates(parameters, updates))


# With a state of zeros only the last bias learns, and Adam moves it by the learning rate.
before, after = losses_around_step(np.zeros(4, np.float32))
np.testing.assert_allclose(before - after, 0.01, rtol=0.02)
