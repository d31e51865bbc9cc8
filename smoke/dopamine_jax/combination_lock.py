"""A task that is slow to discover and quick to copy, so that a teacher matters."""

from __future__ import annotations

from typing import Any

import numpy as np

KEYS = 4
LENGTH = 24


class CombinationLock:
    """Press a secret row of keys. A right key earns 1; a wrong one costs 1 and ends the episode.

    The observation is the one-hot position in the row. Each key can be tried only after all those
    before it, so the steps needed to find the row grow with the square of its length.
    """

    def __init__(self, seed: int) -> None:
        # Not RandomState: an agent that seeds numpy alike would "guess" the row in one go.
        self._secret = np.random.default_rng(seed).integers(KEYS, size=LENGTH)
        self._position = 0

    def reset(self) -> Any:
        self._position = 0
        return self._observe()

    def step(self, key: int) -> tuple[Any, float, bool]:
        """The next observation, the reward, and whether the episode is over."""
        if key != self._secret[self._position]:
            return self._observe(), -1.0, True
        self._position += 1
        return self._observe(), 1.0, self._position == LENGTH

    def _observe(self) -> Any:
        return (np.arange(LENGTH) == self._position).astype(np.float32)
