"""What the common layers of Flax or Haiku, the argument, give with their default initialisers."""

import importlib
import sys
from contextlib import suppress
from functools import partial
from typing import Any, Callable, Dict

import jax
import numpy as np

from smoke.fingerprints.recording import Values, record

library = importlib.import_module(sys.argv[1])
# The faint rows show where a normalisation adds its epsilon.
IMAGE = (np.sin(np.arange(1, 49)).reshape(1, 4, 4, 3) / 10 ** np.arange(4)[:, None]).astype("f4")
ROWS, MEMORY = IMAGE[0, 0], np.full((4, 2), 0.5, "f4")


def seeded(build_and_apply: Callable[[Any], Any]) -> Values:
    """The weights are sorted, since a release may rename them."""
    output, weights = jax.jit(build_and_apply)(jax.random.PRNGKey(0))
    flat = np.concatenate(list(map(np.ravel, jax.tree_util.tree_leaves(weights))))
    return {"weights": np.sort(flat), "output": np.asarray(output)}


def in_linen(layer: Callable[[], Any], key: Any) -> Any:
    class Network(library.Module):  # type: ignore[name-defined]
        @library.compact
        def __call__(self) -> Any:
            return layer()

    return Network().init_with_output(key)


def in_haiku(layer: Callable[[], Any], key: Any) -> Any:
    network = library.transform(layer)
    weights = network.init(key)
    return network.apply(weights, key), weights


def in_nnx(key: Any) -> Any:
    layer = nnx.Linear(3, 4, rngs=nnx.Rngs(key))
    return layer(ROWS), nnx.state(layer)


def cell(kind: Any) -> Any:
    """Flax's older cells take their size from the memory that they are given."""
    return kind(2) if "features" in kind.__dataclass_fields__ else kind()


LINEN: Dict[str, Callable[[], Any]] = {
    "Dense": lambda: library.Dense(4)(ROWS),
    "Conv": lambda: library.Conv(2, (2, 2))(IMAGE),
    "Embed": lambda: library.Embed(3, 4)(jax.numpy.arange(3)),
    "LayerNorm": lambda: library.LayerNorm()(ROWS),
    "GRUCell": lambda: cell(library.GRUCell)(MEMORY, ROWS)[1],
}
HAIKU: Dict[str, Callable[[], Any]] = {
    "Linear": lambda: library.Linear(4)(ROWS),
    "Conv2D": lambda: library.Conv2D(2, 2)(IMAGE),
    "Embed": lambda: library.Embed(3, 4)(jax.numpy.arange(3)),
    "LayerNorm": lambda: library.LayerNorm(-1, True, True)(ROWS),
    "LSTM": lambda: library.LSTM(2)(ROWS, library.LSTMState(MEMORY, MEMORY))[0],
}
build, layers = (in_haiku, HAIKU) if sys.argv[1] == "haiku" else (in_linen, LINEN)
for name, layer in layers.items():
    record(f"{sys.argv[1]}.{name}", partial(seeded, partial(build, layer)))
if layers is LINEN:
    with suppress(ImportError):  # it came in 2024
        from flax import nnx

        record("flax.nnx.Linear", partial(seeded, in_nnx))
