import unittest

import jax
import jax.numpy as jnp
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from smoke.plain_jax.acting import Actors, Transition, epsilon_greedy, n_step_transitions, unroll
from smoke.plain_jax.environments import Environment

KEY = jax.random.PRNGKey(0)


class UnrollTest(unittest.TestCase):
    def test_only_a_real_end_drops_the_discount_and_both_kinds_restart(self):
        def count(state, action):
            return state + action, 1.0, state[0] + action >= 4

        environment = Environment(count, state_size=1, start_range=0.0, horizon=3)
        actors = Actors(jnp.zeros((2, 1)), jnp.zeros(2, int))
        actors, (steps, ended) = unroll(
            environment, lambda key, states: jnp.array([1.0, 2.0]), actors, KEY, 4, 0.5
        )
        assert_array_equal(steps.s_tm1[..., 0].T, [[0, 1, 2, 0], [0, 2, 0, 2]])
        assert_array_equal(steps.s_t[..., 0].T, [[1, 2, 3, 1], [2, 4, 2, 4]])
        assert_array_equal(steps.discount_t.T, [[0.5, 0.5, 0.5, 0.5], [0.5, 0, 0.5, 0]])
        assert_array_equal(ended.T, [[0, 0, 1, 0], [0, 1, 0, 1]])
        assert_array_equal(actors.episode_steps, [1, 0])


class NStepTest(unittest.TestCase):
    stretch = staticmethod(jax.jit(n_step_transitions, static_argnums=2))

    def test_three_steps_over_an_episode_that_ends(self):
        rewards = np.float32([1, 2, 4, 8, 16, 32])[:, None]
        discounts = np.float32([0.5, 0.5, 0.5, 0, 0.5, 0.5])[:, None]
        times = np.arange(6.0).reshape(6, 1, 1)
        steps = Transition(times, rewards, rewards, discounts, times + 1)
        longer = self.stretch(steps, discounts == 0, 3)
        assert_array_equal(longer.r_t.ravel(), [3, 6, 8, 8, 32, 32])
        assert_array_equal(longer.discount_t.ravel(), [0.125, 0, 0, 0, 0.25, 0.5])
        assert_array_equal(longer.s_t.ravel(), [3, 4, 4, 4, 6, 6])
        assert_array_equal(longer.s_tm1, times)

    def test_random_unrolls_match_the_sum_written_out(self):
        random = np.random.RandomState(0)
        shape = (9, 30)
        rewards, states = random.randn(*shape), random.randn(*shape, 2)
        ended = random.rand(*shape) < 0.3
        discounts = 0.9 * ~(ended & (random.rand(*shape) < 0.5))
        steps = Transition(states, rewards, rewards, discounts, states)
        for n in (1, 2, 5):
            longer = jax.device_get(self.stretch(steps, ended, n))
            for start, actor in np.ndindex(*shape):
                total, discount = 0.0, 1.0
                for time in range(start, min(start + n, shape[0])):
                    total += discount * rewards[time, actor]
                    discount *= discounts[time, actor]
                    if ended[time, actor]:
                        break
                seen = np.hstack([field[start, actor] for field in longer[2:]])
                assert_allclose(seen, [total, discount, *states[time, actor]], atol=1e-5)


class EpsilonGreedyTest(unittest.TestCase):
    def test_each_actor_explores_at_its_own_rate(self):
        count = 10_000
        q_values = np.tile([0.0, 0.0, 1.0, 0.0], (2 * count, 1))
        actions = jax.jit(epsilon_greedy)(KEY, q_values, np.repeat([0, 0.4], count))
        greedy, exploring = np.reshape(actions, (2, count))
        assert_array_equal(greedy, 2)
        assert_allclose(np.bincount(np.asarray(exploring)) / count, [0.1, 0.1, 0.7, 0.1], atol=0.02)
