"""torch on a CPU: seeded draws, default initialisers, and five steps of common optimisers."""

import math
from functools import partial
from typing import Any, Callable, Dict

import torch

from smoke.fingerprints.recording import Values, record

DRAWS: Dict[str, Callable[[], Any]] = {
    "rand": lambda: torch.rand(32),
    "randn": lambda: torch.cat([torch.randn(4), torch.randn(32)]),  # by two different routines
    "randint": lambda: torch.randint(1000, (32,)),
    "randperm": lambda: torch.randperm(32),
    "distributions.Categorical": lambda: torch.distributions.Categorical(
        torch.ones(16, 9)
    ).sample(),
    "distributions.Normal": lambda: torch.distributions.Normal(torch.zeros(32), 1.0).rsample(),
    "nn.Linear": lambda: weights(torch.nn.Linear(6, 4)),
    "nn.Conv2d": lambda: weights(torch.nn.Conv2d(2, 3, 2)),
    "nn.LSTM": lambda: weights(torch.nn.LSTM(2, 2)),
    "nn.init.orthogonal_": lambda: torch.nn.init.orthogonal_(torch.empty(6, 4)),
}


def weights(layer: Any) -> Any:
    return torch.cat([weight.flatten() for weight in layer.parameters()])


def drawn(name: str) -> Values:
    torch.manual_seed(0)
    return {"numbers": DRAWS[name]().tolist()}


def stepped(name: str) -> Values:
    """Tiny gradients show where epsilon is added."""
    weight, seen = torch.nn.Parameter(torch.linspace(-1, 1, 6)), []
    optimiser = getattr(torch.optim, name)([weight], lr=0.1)
    for step in range(5):
        weight.grad = torch.tensor([math.sin(1 + 6 * step + n) / 100**n for n in range(6)])
        optimiser.step()
        seen.append(weight.tolist())
    return {"weights": seen}


for name in DRAWS:
    record(f"torch.{name}", partial(drawn, name))
for name in ("Adam", "AdamW", "RMSprop", "SGD"):
    record(f"torch.optim.{name}", partial(stepped, name))
