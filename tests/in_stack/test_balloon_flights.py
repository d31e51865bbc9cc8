"""The easier balloon task is still scored as the package scores it."""

import itertools
import unittest

import numpy as np
from balloon_learning_environment.env import balloon_env

from smoke import balloon
from smoke.acme_jax import qrdqn_balloon

ACTIONS = (0, 2, 1)


class FlightsTest(unittest.TestCase):
    def test_a_held_action_is_the_packages_own_steps(self):
        original = balloon_env.BalloonEnv(seed=0)
        original.reset(seed=3)
        flights = balloon.Flights(iter([3]), len(ACTIONS) * balloon.HELD_STEPS)
        flights.reset()
        ends = []
        for action in ACTIONS:
            steps = [original.step(action) for _ in range(balloon.HELD_STEPS)]
            held = flights.step(action)
            self.assertAlmostEqual(held.reward, sum(step[1] for step in steps), places=5)
            np.testing.assert_array_equal(held.observation, balloon.summarised(steps[-1][0]))
            flights.observation_spec().validate(held.observation)
            ends.append(held.last())
        self.assertEqual(ends, [False, False, True])

    def test_no_evaluated_flight_is_trained_on_or_paid_for_progress(self):
        self.assertFalse(qrdqn_balloon.evaluation_flights(0)._pays_progress)
        for seed in (0, 2**27 - 1, 2**30):
            trained = itertools.islice(qrdqn_balloon.training_flights(seed)._seeds, 1000)
            self.assertFalse(set(trained) & set(qrdqn_balloon.EVALUATION_FLIGHTS))
