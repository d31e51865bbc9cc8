import unittest

import jax
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from smoke.plain_jax.acting import Transition
from smoke.plain_jax.replay import Replay, empty_replay

DRAWS = 20_000


def batch(*rewards):
    return Transition(*[np.float32(rewards)] * 5)


def filled(priorities):
    """A ring of five that holds rewards 1, 2 and 3."""
    return empty_replay(batch(0), 5).add(batch(1, 2, 3), np.float32(priorities))


def draw(sample, replay):
    """The share of the draws that each slot got, and the weights of the three filled slots."""
    drawn = jax.jit(sample, static_argnums=2)(replay, jax.random.PRNGKey(0), DRAWS)
    slots, weights = jax.device_get(drawn)
    return np.bincount(slots) / DRAWS, [weights[slots == slot].max(initial=0) for slot in range(3)]


class ReplayTest(unittest.TestCase):
    def test_the_oldest_transitions_are_overwritten(self):
        replay = filled([1, 1, 1]).add(batch(4, 5, 6), np.float32([32, 32, 32]))
        assert_array_equal(replay.read(np.arange(5)).r_t, [6, 2, 3, 4, 5])
        assert_allclose(replay.masses, [8, 1, 1, 8, 8], rtol=1e-5)

    def test_uniform_sampling_ignores_priorities_and_empty_slots(self):
        shares, weights = draw(Replay.sample_uniformly, filled([1, 32, 243]))
        assert_allclose(shares, [1 / 3] * 3, atol=0.015)
        assert_array_equal(weights, 1)

    def test_chances_and_importance_weights_follow_the_papers_exponents(self):
        # P is proportional to p^0.6, and the weight to P^-0.4.
        shares, weights = draw(Replay.sample_by_priority, filled([1, 32, 243]))
        assert_allclose(shares, [1 / 36, 8 / 36, 27 / 36], atol=0.015)
        assert_allclose(weights, [1, 8**-0.4, 27**-0.4], rtol=1e-5)

    def test_a_new_priority_replaces_the_old(self):
        replay = filled([1, 32, 243]).prioritise(np.array([2]), np.float32([1]))
        assert_allclose(draw(Replay.sample_by_priority, replay)[0], [0.1, 0.8, 0.1], atol=0.015)

    def test_transitions_without_error_can_still_be_drawn(self):
        shares, weights = draw(Replay.sample_by_priority, filled([0, 0, 0]))
        assert_allclose(shares, [1 / 3] * 3, atol=0.015)
        assert_allclose(weights, 1)

    def test_a_full_ring_is_sampled_from_end_to_end(self):
        replay = filled([1, 1, 1]).add(batch(4, 5, 6), np.ones(3, np.float32))
        for sample in (Replay.sample_uniformly, Replay.sample_by_priority):
            assert_allclose(draw(sample, replay)[0], [0.2] * 5, atol=0.015)
