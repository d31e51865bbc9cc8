"""The Balloon Learning Environment, arranged so that station keeping can be learned in an hour.

The simulator, its winds and the reward that is evaluated are the package's own. Its own agents
train for days, so this one decides less often, sees fewer numbers, and is paid for progress too.
"""

from __future__ import annotations

import itertools
from typing import Any, Iterator

import dm_env
import numpy as np
from acme import specs
from balloon_learning_environment.env import balloon_env, features
from balloon_learning_environment.utils import units

FLIGHT_STEPS = 960  # two days, as in the package's evaluations
HELD_STEPS = 4  # an action is held for twelve minutes
AMBIENT_FEATURES = 16
# Of a band of the wind column, in levels from the balloon's own. Nearer bands are thinner.
BAND_EDGES = (-180, -50, -28, -14, -4, 5, 15, 29, 51, 181)
WIND_SCALE = 10.0  # metres a second
PROGRESS_SCALE = 1.5  # kilometres that are worth one step at the station


class HeldFeatures(features.PerciatelliFeatureConstructor):
    """Computes features only when the agent decides, since they cost more than the physics."""

    def __init__(self, forecast: Any, atmosphere: Any) -> None:
        super().__init__(forecast, atmosphere)
        self._steps = itertools.count()

    def get_features(self) -> np.ndarray:
        if next(self._steps) % HELD_STEPS == 0:
            self._features = super().get_features()
        return self._features


def summarised(observation: np.ndarray) -> np.ndarray:
    """The ambient features, and for each band whether it can be reached and how its winds blow."""
    _, bearing, magnitude = observation[AMBIENT_FEATURES:].reshape(-1, 3).T
    reachable = magnitude < 1
    # The package gives a speed v as v / (v + 30).
    speed = 30 * magnitude / np.where(reachable, 1 - magnitude, 1) / WIND_SCALE
    homeward = speed * np.cos(np.pi * bearing)
    own = len(speed) // 2
    here = homeward[own] * reachable[own], speed[own] * reachable[own]
    bands: list[float] = []
    for low, high in zip(BAND_EDGES, BAND_EDGES[1:]):
        levels = own + low + np.flatnonzero(reachable[own + low : own + high])
        bands += (
            [1, homeward[levels].mean() - here[0], speed[levels].mean() - here[1]]
            if len(levels)
            else [0, 0, 0]
        )
    return np.concatenate([observation[:AMBIENT_FEATURES], here, bands]).astype(np.float32)


class Flights(dm_env.Environment):
    """One flight for each of `seeds`, with the rewards of a held action summed."""

    def __init__(self, seeds: Iterator[int], steps: int, pays_progress: bool = False) -> None:
        self._seeds, self._steps, self._pays_progress = seeds, steps, pays_progress
        self._balloon = balloon_env.BalloonEnv(feature_constructor_factory=HeldFeatures, seed=0)

    def reset(self) -> dm_env.TimeStep:
        self._steps_left = self._steps
        return dm_env.restart(summarised(self._balloon.reset(seed=next(self._seeds))))

    def step(self, action: Any) -> dm_env.TimeStep:
        start, total = self._distance(), 0.0
        for _ in range(HELD_STEPS):
            observation, reward, lost, _ = self._balloon.step(int(action))
            total += reward
            if lost:
                break
        if self._pays_progress:
            total = (total + (start - self._distance()) / PROGRESS_SCALE) / HELD_STEPS
        self._steps_left -= HELD_STEPS
        last = lost or self._steps_left <= 0
        return dm_env.TimeStep(
            dm_env.StepType.LAST if last else dm_env.StepType.MID,
            np.float32(total),
            np.float32(not lost),
            summarised(observation),
        )

    def _distance(self) -> float:
        state = self._balloon.get_simulator_state().balloon_state
        return units.relative_distance(state.x, state.y).kilometers

    def observation_spec(self) -> specs.Array:
        return specs.Array((AMBIENT_FEATURES + 2 + 3 * (len(BAND_EDGES) - 1),), np.float32)

    def action_spec(self) -> specs.DiscreteArray:
        return specs.DiscreteArray(self._balloon.action_space.n, np.int32)

    def reward_spec(self) -> specs.Array:
        return specs.Array((), np.float32)

    def discount_spec(self) -> specs.BoundedArray:
        return specs.BoundedArray((), np.float32, 0, 1)
