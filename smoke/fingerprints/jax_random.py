"""What jax draws from one seed, also for the initialisers that Flax takes from it."""

from functools import partial
from typing import Any, Callable, Dict

import jax
import numpy as np
from jax import random
from jax.nn import initializers

from smoke.fingerprints.recording import Values, record

SHARES = np.arange(1, 17, dtype=np.float32) / 136
DRAWS: Dict[str, Callable[[Any], Any]] = {
    "split": lambda key: random.split(key, 3),
    "fold_in": lambda key: random.fold_in(key, 7),
    "uniform": lambda key: random.uniform(key, (8,)),
    "normal": lambda key: random.normal(key, (8,)),
    "truncated_normal": lambda key: random.truncated_normal(key, -2, 2, (8,)),
    "randint": lambda key: random.randint(key, (8,), 0, 1000),
    "categorical": lambda key: random.categorical(key, np.zeros((8, 50), np.float32)),
    "permutation": lambda key: random.permutation(key, 16),
    "bernoulli": lambda key: random.bernoulli(key, 0.3, (32,)),
    "gumbel": lambda key: random.gumbel(key, (8,)),
    "choice": lambda key: random.choice(key, 16, (8,), p=SHARES),
    "choice without replacement": lambda key: random.choice(key, 16, (8,), False, SHARES),
    "dirichlet": lambda key: random.dirichlet(key, SHARES[-4:] * 3),
}
DRAWS = {f"random.{name}": draw for name, draw in DRAWS.items()}
DRAWS["nn.initializers.lecun_normal"] = lambda key: initializers.lecun_normal()(key, (4, 2))
DRAWS["nn.initializers.orthogonal"] = lambda key: initializers.orthogonal()(key, (4, 2))


def drawn(name: str) -> Values:
    return {"numbers": np.asarray(jax.jit(lambda key: DRAWS[name](key))(random.PRNGKey(0)))}


for name in DRAWS:
    record(f"jax.{name}", partial(drawn, name))
if getattr(jax.config, "jax_threefry_partitionable", False):
    jax.config.update("jax_threefry_partitionable", False)
    for name in DRAWS:
        record(f"jax.{name}", partial(drawn, name), switch="JAX_THREEFRY_PARTITIONABLE=0")
