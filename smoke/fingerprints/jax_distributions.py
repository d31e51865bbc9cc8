"""Seeded samples and log-probabilities of a policy's distributions, in distrax or TFP on jax."""

import sys
from functools import partial
from typing import Any, Callable, Dict

import jax
import numpy as np

from smoke.fingerprints.recording import Values, record

MEAN, SCALE = np.array([-1, 0.2, 2], "f4"), np.array([0.1, 1, 0.5], "f4")
POINTS = np.array([[-0.9, 0.3, 0.99], [-0.7, -0.5, 0.8]], "f4")

if sys.argv[1] == "distrax":
    import distrax as library

    def squashed() -> Any:
        return library.Transformed(library.Normal(MEAN, SCALE), library.Tanh())

else:
    from tensorflow_probability.substrates import jax as tfp

    library = tfp.distributions

    def squashed() -> Any:
        return library.TransformedDistribution(library.Normal(MEAN, SCALE), tfp.bijectors.Tanh())


DISTRIBUTIONS: Dict[str, Callable[[], Any]] = {
    "Normal": lambda: library.Normal(MEAN, SCALE),
    "MultivariateNormalDiag": lambda: library.MultivariateNormalDiag(MEAN, SCALE),
    "Categorical": lambda: library.Categorical(logits=MEAN),
    "Normal with Tanh": squashed,
}


def sampled(name: str) -> Values:
    def run(key: Any) -> Any:
        distribution = DISTRIBUTIONS[name]()
        points = np.arange(3) if name == "Categorical" else POINTS
        return distribution.sample(seed=key, sample_shape=(16,)), distribution.log_prob(points)

    samples, log_probabilities = jax.jit(run)(jax.random.PRNGKey(0))
    return {"samples": np.asarray(samples), "log-probabilities": np.asarray(log_probabilities)}


for name in DISTRIBUTIONS:
    record(f"{sys.argv[1]}.{name}", partial(sampled, name))
