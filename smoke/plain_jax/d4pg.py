"""D4PG (Barth-Maron et al. 2018) on a point mass, in the paper's variant with uniform replay."""

from __future__ import annotations

import haiku as hk
import jax
import jax.numpy as jnp
import rlax

from smoke.events import Run
from smoke.plain_jax.acting import Transition
from smoke.plain_jax.environments import POINT_MASS, Array
from smoke.plain_jax.networks import critic_mlp, mlp
from smoke.plain_jax.training import Agent, Params, Schedule, Trainer, adam_by_part

ACTION_SIZE = 2
ATOMS = 21
GREATEST_VALUE = 5.0  # a reward of 1 for ever, at the discount below
NOISE = 0.3
SCHEDULE = Schedule(rounds=40, n_step=3, discount=0.8)


@hk.without_apply_rng
@hk.transform
def policy(states: Array) -> Array:
    return jnp.tanh(mlp(states, ACTION_SIZE))


@hk.without_apply_rng
@hk.transform
def critic(states: Array, actions: Array) -> Array:
    """The logits of the return's distribution over the atoms."""
    return critic_mlp(states, actions, ATOMS)


def init(key: Array, states: Array) -> Params:
    policy_key, critic_key = jax.random.split(key)
    actions = jnp.zeros((len(states), ACTION_SIZE))
    return {
        "policy": policy.init(policy_key, states),
        "critic": critic.init(critic_key, states, actions),
    }


def act(params: Params, states: Array) -> Array:
    return policy.apply(params["policy"], states)


def explore(params: Params, key: Array, states: Array) -> Array:
    return rlax.add_gaussian_noise(key, act(params, states), NOISE)


def critic_loss(
    atoms: Array, logits_tm1: Array, target_logits_t: Array, batch: Transition
) -> Array:
    """The cross-entropy to the shifted target distribution, projected back onto the atoms."""
    return jax.vmap(rlax.categorical_td_learning, in_axes=(None, 0, 0, 0, None, 0))(
        atoms, logits_tm1, batch.r_t, batch.discount_t, atoms, target_logits_t
    )


def policy_loss(atoms: Array, params: Params, states: Array) -> Array:
    """Its gradient moves each action up the slope of the critic's mean, and spares the critic."""

    def total_value(actions: Array) -> Array:
        return (jax.nn.softmax(critic.apply(params["critic"], states, actions)) @ atoms).sum()

    actions = act(params, states)
    return jax.vmap(rlax.dpg_loss)(actions, jax.grad(total_value)(actions)).sum(axis=-1)


def loss(params: Params, target_params: Params, batch: Transition, _key: Array) -> Array:
    atoms = jnp.linspace(0, GREATEST_VALUE, ATOMS)
    logits_tm1 = critic.apply(params["critic"], batch.s_tm1, batch.a_tm1)
    target_logits_t = critic.apply(
        target_params["critic"], batch.s_t, act(target_params, batch.s_t)
    )
    return critic_loss(atoms, logits_tm1, target_logits_t, batch) + policy_loss(
        atoms, params, batch.s_tm1
    )


def make_agent(run: Run) -> Agent:
    rates = {"policy": 5e-4, "critic": 3e-3}
    return Agent(init, act, explore, loss, adam_by_part(run, rates))


def main() -> None:
    run = Run(threshold=12)
    Trainer(run, POINT_MASS, make_agent(run), SCHEDULE).train(good_enough=16)


if __name__ == "__main__":
    main()
