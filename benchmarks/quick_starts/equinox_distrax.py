from typing import Any

import distrax
import equinox as eqx
import jax
import jax.numpy as jnp

key = jax.random.PRNGKey(0)
model = eqx.nn.MLP(3, 2, 8, 1, key=key)


@eqx.filter_jit
@eqx.filter_grad
def gradient(model: Any) -> Any:
    policy = distrax.MultivariateNormalDiag(model(jnp.ones(3)), jnp.ones(2))
    return -policy.log_prob(jax.lax.stop_gradient(policy.sample(seed=key)))


print(eqx.apply_updates(model, gradient(model)))
