"""What the common layers of Flax or Haiku, the argument, give with their default initialisers."""

import sys
from functools import partial
from typing import Any, Callable, Dict

import jax
import numpy as np

from smoke.fingerprints.recording import Values, record

IMAGE = np.sin(np.arange(1, 49, dtype="f4")).reshape(1, 4, 4, 3)


def seeded(init: Callable[..., Any], apply: Callable[..., Any]) -> Values:
    def run(key: Any) -> Any:
        weights = init(key, IMAGE)
        return jax.tree_util.tree_leaves(weights), apply(weights, IMAGE)

    weights, output = jax.jit(run)(jax.random.PRNGKey(0))
    return {
        "weights": np.sort(np.concatenate(list(map(np.ravel, weights)))),
        "output": np.array(output),
    }


def in_flax(layer: Callable[[Any], Any]) -> Values:
    from flax import linen

    class Network(linen.Module):
        @linen.compact
        def __call__(self, image: Any) -> Any:
            return layer(linen)(image)

    network = Network()
    return seeded(network.init, network.apply)


def in_haiku(layer: Callable[[Any], Any]) -> Values:
    import haiku

    network = haiku.without_apply_rng(haiku.transform(lambda image: layer(haiku)(image)))
    return seeded(network.init, network.apply)


FLAX: Dict[str, Callable[[Any], Any]] = {
    "Dense": lambda linen: linen.Dense(4),
    "Conv": lambda linen: linen.Conv(2, (2, 2)),
    "LayerNorm": lambda linen: linen.LayerNorm(),
}
HAIKU: Dict[str, Callable[[Any], Any]] = {
    "Linear": lambda haiku: haiku.Linear(4),
    "Conv2D": lambda haiku: haiku.Conv2D(2, 2),
    "LayerNorm": lambda haiku: haiku.LayerNorm(-1, True, True),
}
measure, layers = (in_flax, FLAX) if sys.argv[1] == "flax" else (in_haiku, HAIKU)
for name, layer in layers.items():
    record(f"{sys.argv[1]}.{name}", partial(measure, layer))
