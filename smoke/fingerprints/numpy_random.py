"""What NumPy's old and new generators draw from one seed."""

from functools import partial
from typing import Any, Callable, Dict

import numpy as np

from smoke.fingerprints.recording import Values, record

DRAWS: Dict[str, Callable[[Any], Any]] = {
    "uniform": lambda source: source.uniform(-1, 1, 16),
    "normal": lambda source: source.normal(size=16),
    "integers": lambda source: (getattr(source, "integers", None) or source.randint)(0, 999, 16),
    "choice": lambda source: source.choice(4, 32, p=[0.1, 0.2, 0.3, 0.4]),
    "choice without replacement": lambda source: source.choice(1000, 16, replace=False),
    "permutation": lambda source: source.permutation(32),
    "dirichlet": lambda source: source.dirichlet([0.3] * 4, 4),
}


def drawn(generator: Callable[[int], Any]) -> Values:
    return {name: draw(generator(0)) for name, draw in DRAWS.items()}


record("numpy.random.RandomState", partial(drawn, np.random.RandomState))
record("numpy.random.default_rng", partial(drawn, np.random.default_rng))
