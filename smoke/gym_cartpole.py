"""Gym's or Gymnasium's CartPole, as the frameworks that step it in Python are judged on it."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from smoke.events import Run

try:
    import gymnasium as gym
except ImportError:  # before ray 2.3
    import gym

TASK = "CartPole-v1"
THRESHOLD = 100  # random play scores about 22
STOP_AT = 160
EPISODE_CAP = 200
EPISODES = 10
# The pole's angle matters most and is the smallest number. Divided by these, all four are alike.
SCALE = np.array([1.0, 1.0, 0.1, 0.5], np.float32)


def make_environment() -> Any:
    return gym.make(TASK)


class Evaluator:
    """Plays `act`, which maps a batch of observations to actions, on new episodes each time."""

    def __init__(
        self, run: Run, act: Callable[[Any], Any], make: Callable[[], Any] = make_environment
    ) -> None:
        self._run, self._act = run, act
        self._environments = [make() for _ in range(EPISODES)]
        self._random = np.random.RandomState(run.seed)

    def __call__(self) -> float:
        """Report the mean return, and return it."""
        playing, total = self._environments, 0.0
        starts = (each.reset(seed=int(self._random.randint(2**31))) for each in playing)
        # Gymnasium returns (observation, info), and Gym the observation alone.
        observations = [start[0] if isinstance(start, tuple) else start for start in starts]
        for _ in range(EPISODE_CAP):
            actions = self._act(np.array(observations))
            steps = [(each, *each.step(action)[:3]) for each, action in zip(playing, actions)]
            total += sum(reward for _, _, reward, _ in steps)
            playing = [each for each, _, _, fell in steps if not fell]
            observations = [observation for _, observation, _, fell in steps if not fell]
            if not playing:
                break
        self._run.evaluation(total / EPISODES)
        return total / EPISODES


def made_up_observations(*shape: int) -> Any:
    """The same on every call, for comparing one device with another."""
    return np.random.RandomState(0).uniform(-0.2, 0.2, (*shape, 4)).astype(np.float32)
