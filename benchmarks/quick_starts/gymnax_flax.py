from typing import Any

import flax.linen as nn
import gymnax
import jax
import optax
from flax.training.train_state import TrainState

env, settings = gymnax.make("Pendulum-v1")
key, policy = jax.random.PRNGKey(0), nn.Dense(1)
start = env.reset(key, settings)
state = TrainState.create(
    apply_fn=policy.apply, params=policy.init(key, start[0]), tx=optax.adam(0.01)
)


def cost(parameters: Any) -> Any:
    def step(carry: Any, key: Any) -> Any:
        action = policy.apply(parameters, carry[0])
        observation, inner, reward, *_ = env.step(key, carry[1], action, settings)
        return (observation, inner), reward

    return -jax.lax.scan(step, start, jax.random.split(key, 20))[1].sum()


print(state.apply_gradients(grads=jax.jit(jax.grad(cost))(state.params)).params)
