from typing import Any

import haiku as hk
import jax
import jax.numpy as jnp
import optax
import rlax

network = hk.without_apply_rng(hk.transform(lambda x: hk.nets.MLP([16, 3])(x)))
key, seen = jax.random.PRNGKey(0), jnp.ones(4)
parameters, optimizer = network.init(key, seen), optax.adam(0.01)
action = rlax.epsilon_greedy(0.1).sample(key, network.apply(parameters, seen))


def loss(parameters: Any) -> Any:
    values = network.apply(parameters, seen)
    return rlax.l2_loss(rlax.q_learning(values, action, 1.0, 0.9, values))


updates, _ = optimizer.update(jax.jit(jax.grad(loss))(parameters), optimizer.init(parameters))
print(loss(optax.apply_updates(parameters, updates)))
