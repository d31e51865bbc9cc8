"""TensorFlow's comparison of devices, with the CPU on both sides."""

import unittest

import numpy as np
import tensorflow as tf
from other_device import BFLOAT16, ROUNDING, TOLERANCE, AgreementRun

from smoke.tf_device import report_agreement


class AgreementTest(unittest.TestCase):
    def test_at_a_minimum_it_tells_rounding_from_error_and_leaves_the_weights_alone(self):
        start = np.linspace(-1, 1, 32, dtype=np.float32)
        weights = tf.Variable(start)

        def gradient_error(size):
            factors = iter([1 + size, 1])
            run = AgreementRun()
            report_agreement(
                run, lambda: tf.reduce_mean((weights * next(factors) - start) ** 2), [weights]
            )
            return float(run.fields["gradient_error"])

        self.assertLess(gradient_error(ROUNDING), TOLERANCE / 10)
        self.assertGreater(gradient_error(BFLOAT16), TOLERANCE)
        np.testing.assert_array_equal(weights.numpy(), start)
