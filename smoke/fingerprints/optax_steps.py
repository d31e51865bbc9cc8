"""Five updates of optax's common optimisers, with their defaults, from fixed gradients."""

from functools import partial
from typing import Any, Callable, Dict

import jax
import numpy as np
import optax

from smoke.fingerprints.recording import Values, record

# Tiny gradients show where epsilon is added.
GRADIENTS = (np.sin(np.arange(1, 31)).reshape(5, 6) * 10.0 ** -np.arange(0, 12, 2)).astype("f4")
WEIGHTS = np.linspace(-3, 3, 6, dtype="f4")
OPTIMISERS: Dict[str, Callable[[], Any]] = {
    "adam": lambda: optax.adam(0.1),
    "adamw": lambda: optax.adamw(0.1),
    "rmsprop": lambda: optax.rmsprop(0.1),
    "rmsprop, centered with momentum": lambda: optax.rmsprop(
        optax.linear_schedule(0.1, 0.01, 5), centered=True, momentum=0.9
    ),
    "sgd with momentum": lambda: optax.sgd(0.1, momentum=0.9),
    "clip_by_global_norm": lambda: optax.clip_by_global_norm(0.5),
}


def updates(name: str) -> Values:
    optimiser = OPTIMISERS[name]()

    def step(state: Any, gradient: Any) -> Any:
        return optimiser.update(gradient, state, WEIGHTS)[::-1]

    run = jax.jit(lambda: jax.lax.scan(step, optimiser.init(WEIGHTS), GRADIENTS)[1])
    return {"updates": np.asarray(run())}


for name in OPTIMISERS:
    record(f"optax.{name}", partial(updates, name))
