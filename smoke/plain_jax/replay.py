"""A ring of transitions on the device, sampled uniformly or by priority."""

from __future__ import annotations

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.tree_util import tree_map

from smoke.plain_jax.acting import Transition
from smoke.plain_jax.environments import Array

# Ape-X's values (Horgan et al. 2018, section 4.1).
PRIORITY_EXPONENT = 0.6
IMPORTANCE_EXPONENT = 0.4


class Replay(NamedTuple):
    transitions: Transition
    masses: Array  # proportional to the chance of being sampled; zero in an empty slot
    added: Array

    def add(self, batch: Transition, priorities: Array) -> Replay:
        """Overwrite the oldest transitions."""
        slots = (self.added + jnp.arange(len(priorities))) % len(self.masses)
        transitions = tree_map(lambda ring, new: ring.at[slots].set(new), self.transitions, batch)
        grown = Replay(transitions, self.masses, self.added + len(priorities))
        return grown.prioritise(slots, priorities)

    def prioritise(self, slots: Array, priorities: Array) -> Replay:
        # The floor keeps a transition that has no error within reach.
        masses = (priorities + 1e-6) ** PRIORITY_EXPONENT
        return self._replace(masses=self.masses.at[slots].set(masses))

    def read(self, slots: Array) -> Transition:
        return tree_map(lambda ring: ring[slots], self.transitions)

    def sample_uniformly(self, key: Array, count: int) -> tuple[Array, Array]:
        """Slots, and their importance weights."""
        size = jnp.minimum(self.added, len(self.masses))
        return (jax.random.uniform(key, (count,)) * size).astype(jnp.int32), jnp.ones(count)

    def sample_by_priority(self, key: Array, count: int) -> tuple[Array, Array]:
        """Slots, and their importance weights, the greatest being 1 (Schaul et al. 2016)."""
        totals = jnp.cumsum(self.masses)
        points = jax.random.uniform(key, (count,)) * totals[-1]
        # Rounding in the running totals must never select an empty slot.
        slots = jnp.minimum(jnp.searchsorted(totals, points), self.added - 1)
        weights = self.masses[slots] ** -IMPORTANCE_EXPONENT
        return slots, weights / weights.max()


def empty_replay(example: Transition, capacity: int) -> Replay:
    """Room for transitions that are shaped like those in the batch `example`."""
    rings = tree_map(lambda field: jnp.zeros((capacity, *field.shape[1:]), field.dtype), example)
    return Replay(rings, jnp.zeros(capacity), jnp.int32(0))
