"""MPO with a mixture-of-Gaussians critic on a point mass, built on TFP's JAX distributions.

The critic is from Shahriari et al. (2022). The policy's mean and spread are fitted and bounded
apart, as in Abdolmaleki et al. (2018), "Relative entropy regularized policy iteration".
"""

from __future__ import annotations

import haiku as hk
import jax
import jax.numpy as jnp
import rlax
from tensorflow_probability.substrates.jax import distributions as tfd

from smoke.events import Run
from smoke.jax_device import compile_quickly
from smoke.plain_jax.acting import Transition
from smoke.plain_jax.environments import POINT_MASS, Array
from smoke.plain_jax.networks import critic_mlp, mlp
from smoke.plain_jax.training import Agent, Params, Schedule, Trainer, adam_by_part

ACTION_SIZE = 2
COMPONENTS = 3
SAMPLES = 8  # actions for each state
KL_BOUNDS = {"temperature": 0.1, "mean": 0.05, "stddev": 0.001}
SCHEDULE = Schedule(rounds=60, batch_size=32, n_step=3, discount=0.8)


@hk.without_apply_rng
@hk.transform
def policy(states: Array) -> tfd.MultivariateNormalDiag:
    mean, spread = jnp.split(mlp(states, 2 * ACTION_SIZE), 2, axis=-1)
    return tfd.MultivariateNormalDiag(jnp.tanh(mean), jax.nn.softplus(spread) + 1e-3)


@hk.without_apply_rng
@hk.transform
def critic(states: Array, actions: Array) -> tfd.MixtureSameFamily:
    logits, means, spreads = jnp.split(critic_mlp(states, actions, 3 * COMPONENTS), 3, axis=-1)
    # Components that started alike would get the same gradients, and never part.
    components = tfd.Normal(means + jnp.arange(COMPONENTS), jax.nn.softplus(spreads) + 0.05)
    return tfd.MixtureSameFamily(tfd.Categorical(logits), components)


def init(key: Array, states: Array) -> Params:
    policy_key, critic_key = jax.random.split(key)
    actions = jnp.zeros((len(states), ACTION_SIZE))
    return {
        "policy": policy.init(policy_key, states),
        "critic": critic.init(critic_key, states, actions),
        "duals": {name: jnp.zeros(()) for name in KL_BOUNDS},
    }


def critic_loss(returns_tm1: tfd.Distribution, samples_t: Array, batch: Transition) -> Array:
    """The cross-entropy to the target distribution, from [sample, batch] returns drawn from it."""
    return -returns_tm1.log_prob(batch.r_t + batch.discount_t * samples_t).mean(axis=0)


def policy_loss(
    online: tfd.Distribution, target: tfd.Distribution, duals: Params, actions: Array, values: Array
) -> Array:
    """The E-step weighs the target policy's [sample, batch] actions; the M-step fits them."""
    # The duals are made positive here: rlax 0.1.4 skips its projection in the KL penalty.
    temperature, mean_penalty, stddev_penalty = (
        rlax.LagrangePenalty(jax.nn.softplus(duals[name]) + 1e-6, bound)
        for name, bound in KL_BOUNDS.items()
    )
    new_mean = tfd.MultivariateNormalDiag(online.mean(), target.stddev())
    new_stddev = tfd.MultivariateNormalDiag(target.mean(), online.stddev())
    losses, _ = rlax.mpo_loss(
        sample_log_probs=new_mean.log_prob(actions) + new_stddev.log_prob(actions),
        sample_q_values=values,
        temperature_constraint=temperature,
        kl_constraints=[
            (target.kl_divergence(new_mean), mean_penalty),
            (target.kl_divergence(new_stddev), stddev_penalty),
        ],
        projection_operator=lambda dual: dual,
    )
    return losses


def loss(params: Params, target_params: Params, batch: Transition, key: Array) -> Array:
    action_key, return_key = jax.random.split(key)
    target_policy = policy.apply(target_params["policy"], batch.s_t)
    actions = target_policy.sample(SAMPLES, seed=action_key)
    states = jnp.broadcast_to(batch.s_t, (SAMPLES, *batch.s_t.shape))
    returns_t = critic.apply(target_params["critic"], states, actions)
    returns_tm1 = critic.apply(params["critic"], batch.s_tm1, batch.a_tm1)
    online_policy = policy.apply(params["policy"], batch.s_t)
    return critic_loss(returns_tm1, returns_t.sample(seed=return_key), batch) + policy_loss(
        online_policy, target_policy, params["duals"], actions, returns_t.mean()
    )


def make_agent(run: Run) -> Agent:
    return Agent(
        init=init,
        act=lambda params, states: policy.apply(params["policy"], states).mean(),
        explore=lambda params, key, states: policy.apply(params["policy"], states).sample(seed=key),
        loss=loss,
        optimizer=adam_by_part(run, {"policy": 2e-3, "critic": 3e-3, "duals": 3e-2}),
    )


def main() -> None:
    run = Run(threshold=12)
    compile_quickly(run)
    params = Trainer(run, POINT_MASS, make_agent(run), SCHEDULE).train(good_enough=16)
    # Users also call a policy outside jit, and some versions of TFP break only on concrete arrays.
    at_goal = policy.apply(params["policy"], jnp.zeros(POINT_MASS.state_size))
    print(f"At the goal, actions have the mean {at_goal.mean()} and stddev {at_goal.stddev()}.")


if __name__ == "__main__":
    main()
