"""The losses of d3rlpy's agents in their first update, from fixed weights and a fixed batch."""

from functools import partial
from typing import Any

import d3rlpy
import numpy as np
import torch
from d3rlpy.dataset import MDPDataset, TransitionMiniBatch

from smoke.fingerprints.recording import Values, record

DISCRETE = ["DQN", "DoubleDQN"]
CONTINUOUS = ["BC", "CQL", "DDPG", "IQL", "SAC", "TD3"]
STEPS = 16


def waves(*shape: int) -> Any:
    return np.sin(np.arange(1, np.prod(shape) + 1) ** 2).reshape(shape).astype("f4")


def fix_weights(layer: Any) -> None:
    """By their shape alone, so that the order in which a release builds its networks is free."""
    for weight in layer.parameters():
        weight.data = torch.tensor(waves(*weight.shape)) * 2 / layer.in_features**0.5


def first_losses(name: str) -> Values:
    actions = np.arange(STEPS) % 3 if name in DISCRETE else waves(STEPS, 2) * 0.9
    ends = (np.arange(STEPS) % 8 == 7).astype("f4")
    dataset = MDPDataset(waves(STEPS, 3), actions, waves(STEPS), ends)
    if hasattr(d3rlpy.algos, f"{name}Config"):
        agent = getattr(d3rlpy.algos, f"{name}Config")().create()
        picked = [dataset.transition_picker(x, n) for x in dataset.episodes for n in range(7)]
        batch = TransitionMiniBatch.from_transitions(picked)
    else:
        agent = getattr(d3rlpy.algos, name)()
        batch = TransitionMiniBatch([x.transitions[n] for x in dataset.episodes for n in range(7)])
    agent.build_with_dataset(dataset)
    torch.manual_seed(0)
    losses = agent.update(batch)
    return {key: float(losses[key]) for key in ("loss", "critic_loss") if key in losses}


torch.nn.Linear.reset_parameters = fix_weights
for name in DISCRETE + CONTINUOUS:
    record(f"{name} loss (d3rlpy)", partial(first_losses, name))
