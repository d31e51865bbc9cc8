"""QR-DQN (Dabney et al. 2018) on CartPole."""

from __future__ import annotations

import haiku as hk
import jax
import jax.numpy as jnp
import optax
import rlax

from smoke.events import Run
from smoke.plain_jax.acting import Transition, epsilon_greedy
from smoke.plain_jax.environments import CARTPOLE, Array
from smoke.plain_jax.networks import cartpole_mlp
from smoke.plain_jax.training import Agent, Params, Schedule, Trainer

QUANTILES = 16
ACTIONS = 2
EPSILON = 0.5  # with less, some seeds take five times as long
SCHEDULE = Schedule(rounds=100, n_step=5)


@hk.without_apply_rng
@hk.transform
def network(states: Array) -> Array:
    return cartpole_mlp(states, QUANTILES * ACTIONS).reshape(-1, QUANTILES, ACTIONS)


def quantile_loss(quantiles_tm1: Array, target_quantiles_t: Array, batch: Transition) -> Array:
    """The paper's algorithm 1, with kappa = 1. Quantiles are [batch, quantile, action]."""
    count = quantiles_tm1.shape[1]
    midpoints = (jnp.arange(count) + 0.5) / count

    def one(source: Array, target: Array, step: Transition) -> Array:
        return rlax.quantile_q_learning(
            source, midpoints, step.a_tm1, step.r_t, step.discount_t, target, target, 1.0
        )

    return jax.vmap(one)(quantiles_tm1, target_quantiles_t, batch)


def loss(params: Params, target_params: Params, batch: Transition, _key: Array) -> Array:
    return quantile_loss(
        network.apply(params, batch.s_tm1), network.apply(target_params, batch.s_t), batch
    )


def q_values(params: Params, states: Array) -> Array:
    return network.apply(params, states).mean(axis=1)


def make_agent(run: Run) -> Agent:
    return Agent(
        init=network.init,
        act=lambda params, states: q_values(params, states).argmax(axis=-1),
        explore=lambda params, key, states: epsilon_greedy(key, q_values(params, states), EPSILON),
        loss=loss,
        optimizer=optax.adam(run.learning_rate(2e-3)),
    )


def main() -> None:
    run = Run(threshold=150)
    Trainer(run, CARTPOLE, make_agent(run), SCHEDULE).train(good_enough=190)


if __name__ == "__main__":
    main()
