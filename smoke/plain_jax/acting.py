"""Many actors stepping side by side, and the n-step transitions that they yield."""

from __future__ import annotations

from typing import Callable, NamedTuple

import jax
import jax.numpy as jnp

from smoke.plain_jax.environments import Array, Environment


class Transition(NamedTuple):
    """The learning target is `r_t + discount_t * value(s_t)`, however many steps lie between."""

    s_tm1: Array
    a_tm1: Array
    r_t: Array
    discount_t: Array
    s_t: Array


class Actors(NamedTuple):
    states: Array
    episode_steps: Array


def unroll(
    environment: Environment,
    policy: Callable[[Array, Array], Array],
    actors: Actors,
    key: Array,
    length: int,
    discount: float,
) -> tuple[Actors, tuple[Transition, Array]]:
    """Take `length` steps of `policy(key, states)`; also say which steps ended an episode."""

    def step(
        actors: Actors, inputs: tuple[Array, Array]
    ) -> tuple[Actors, tuple[Transition, Array]]:
        key, fresh_states = inputs
        actions = policy(key, actors.states)
        states, rewards, terminated = jax.vmap(environment.step)(actors.states, actions)
        # An episode that is merely cut off keeps its discount: its last state still has value.
        transition = Transition(actors.states, actions, rewards, discount * ~terminated, states)
        steps = actors.episode_steps + 1
        ended = terminated | (steps >= environment.horizon)
        actors = Actors(jnp.where(ended[:, None], fresh_states, states), jnp.where(ended, 0, steps))
        return actors, (transition, ended)

    keys = jax.random.split(key, length + 1)
    fresh_states = environment.reset(keys[0], length, len(actors.states))
    return jax.lax.scan(step, actors, (keys[1:], fresh_states))


def n_step_transitions(steps: Transition, ended: Array, n: int) -> Transition:
    """Stretch each [time, actor] step over n, or as far as its episode and the unroll go."""
    stops = ended.at[-1].set(True)
    longer = steps
    for _ in range(n - 1):
        rewards, discounts, states = (
            jnp.roll(field, -1, axis=0) for field in (longer.r_t, longer.discount_t, longer.s_t)
        )
        longer = steps._replace(
            r_t=steps.r_t + jnp.where(stops, 0.0, steps.discount_t * rewards),
            discount_t=steps.discount_t * jnp.where(stops, 1.0, discounts),
            s_t=jnp.where(stops[..., None], steps.s_t, states),
        )
    return longer


def epsilon_greedy(key: Array, q_values: Array, epsilon: Array) -> Array:
    """`epsilon` is one number, or one for each actor."""
    count, actions = q_values.shape
    coin, die = jax.random.uniform(key, (2, count))
    return jnp.where(coin < epsilon, (die * actions).astype(jnp.int32), q_values.argmax(axis=-1))
