"""A gradient step under tf.function, on a loss that uses the package it is measured against."""

import sys
from typing import Any

import numpy as np
import tensorflow as tf

TARGET = np.array([2.0, 4.0], np.float32)


def with_numpy() -> Any:
    return lambda weights: tf.reduce_sum((weights - TARGET) ** 2) / 2


def with_keras() -> Any:
    import keras  # before 2.6, tf.keras is a copy of its own

    tf.keras.layers.ReLU()
    layer = keras.layers.Dense(2, kernel_initializer=keras.initializers.Identity())
    layer.build((1, 2))
    return lambda weights: tf.reduce_sum((layer(weights[None]) - TARGET) ** 2) / 2


def with_tensorflow_probability() -> Any:
    import tensorflow_probability as tfp

    gaussian = tfp.distributions.MultivariateNormalDiag
    return lambda weights: -gaussian(weights, tf.ones(2)).log_prob(TARGET)


def with_dm_reverb() -> Any:
    import reverb

    server = reverb.Server([reverb.Table.queue("queue", 1)])
    client = reverb.Client(f"localhost:{server.port}")
    client.insert([TARGET], {"queue": 1.0})
    stored = next(client.sample("queue"))[0].data[0]
    server.stop()
    return lambda weights: tf.reduce_sum((weights - stored) ** 2) / 2


loss = globals()["with_" + sys.argv[1].replace("-", "_")]()


@tf.function
def step(weights: Any) -> Any:
    with tf.GradientTape() as tape:
        tape.watch(weights)
        value = loss(weights)
    return weights - 0.5 * tape.gradient(value, weights)


np.testing.assert_allclose(step(tf.zeros(2)).numpy(), TARGET / 2, rtol=1e-5)
