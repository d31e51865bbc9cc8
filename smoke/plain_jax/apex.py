"""Ape-X DQN (Horgan et al. 2018) on CartPole.

The actors are one batch. They refresh their weights once a round, and set the first priority of
each transition that they yield.
"""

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

ACTIONS = 2
SCHEDULE = Schedule(rounds=100, actors=32, capacity=16384, n_step=3)


def dueling(value: Array, advantages: Array) -> Array:
    """Wang et al. (2016), equation 9."""
    return value + advantages - advantages.mean(axis=-1, keepdims=True)


@hk.without_apply_rng
@hk.transform
def network(states: Array) -> Array:
    outputs = cartpole_mlp(states, 1 + ACTIONS)
    return dueling(outputs[:, :1], outputs[:, 1:])


def epsilon_ladder(actors: int) -> Array:
    return 0.4 ** (1 + 7 * jnp.arange(actors) / (actors - 1))


def explore(params: Params, key: Array, states: Array) -> Array:
    return epsilon_greedy(key, network.apply(params, states), epsilon_ladder(len(states)))


def td_errors(params: Params, target_params: Params, batch: Transition) -> Array:
    """Double Q-learning: the online network picks the action that the target network values."""
    return jax.vmap(rlax.double_q_learning)(
        network.apply(params, batch.s_tm1),
        batch.a_tm1,
        batch.r_t,
        batch.discount_t,
        network.apply(target_params, batch.s_t),
        network.apply(params, batch.s_t),
    )


def loss(params: Params, target_params: Params, batch: Transition, _key: Array) -> Array:
    return rlax.l2_loss(td_errors(params, target_params, batch))


def priority(params: Params, target_params: Params, batch: Transition) -> Array:
    return jnp.abs(td_errors(params, target_params, batch))


def make_agent(run: Run) -> Agent:
    return Agent(
        init=network.init,
        act=lambda params, states: network.apply(params, states).argmax(axis=-1),
        explore=explore,
        loss=loss,
        optimizer=optax.adam(run.learning_rate(2e-3)),
        priority=priority,
    )


def main() -> None:
    run = Run(threshold=150)
    Trainer(run, CARTPOLE, make_agent(run), SCHEDULE).train(good_enough=190)


if __name__ == "__main__":
    main()
