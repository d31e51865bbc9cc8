"""The comparison of devices forgives float32's rounding, and nothing much coarser."""

import unittest

import jax.numpy as jnp
from other_device import BFLOAT16, ROUNDING, TOLERANCE, compared_by, disagreement

from smoke.plain_jax import qdagger, training


class AgreementTest(unittest.TestCase):
    def assert_tells_rounding_from_error(self, *compared):
        self.assertLess(disagreement(ROUNDING, *compared), TOLERANCE / 10)
        self.assertGreater(disagreement(BFLOAT16, *compared), TOLERANCE)

    def test_a_frozen_student_that_equals_its_frozen_teacher(self):
        self.assert_tells_rounding_from_error(*compared_by(qdagger.main, training, "frozen"))

    def test_a_perfect_fit_whose_loss_is_zero_too(self):
        def loss(weights, targets):
            return ((jnp.exp(weights) - targets) ** 2).mean()

        weights = jnp.linspace(-1, 1, 32)
        self.assert_tells_rounding_from_error(loss, weights, jnp.exp(weights))
