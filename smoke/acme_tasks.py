"""The environments that Acme's agents train on, each with its budget and its threshold."""

from __future__ import annotations

import dataclasses
import functools
import math
from typing import Callable

import dm_env
import gym
from acme import wrappers


@dataclasses.dataclass(frozen=True)
class Task:
    """An environment, and how long to train on it. Without a threshold, only updates count."""

    make: Callable[[int], dm_env.Environment]  # from a seed
    steps: int  # the whole budget
    steps_per_round: int  # between evaluations
    episodes: int  # in one evaluation
    threshold: float | None = None
    solved: float = math.inf  # training stops at this return, well above the threshold


def from_gym(name: str, episode_steps: int, seed: int) -> dm_env.Environment:
    environment = gym.make(name, max_episode_steps=episode_steps, disable_env_checker=True)
    environment.reset(seed=seed)
    return wrappers.SinglePrecisionWrapper(wrappers.GymWrapper(environment))


# Random play scores about 22, and the most is 200.
CARTPOLE = Task(
    functools.partial(from_gym, "CartPole-v1", 200),
    steps=12_000,
    steps_per_round=400,
    episodes=8,
    threshold=100,
    solved=160,
)
