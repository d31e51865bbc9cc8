"""The environments that Acme's agents train on, each with its budget and its threshold."""

from __future__ import annotations

import dataclasses
import functools
import math
from typing import Any, Callable

import dm_env
import gym
import numpy as np
from acme import specs, wrappers

from smoke.gym_cartpole import SCALE


@dataclasses.dataclass(frozen=True)
class Task:
    """An environment, and how long to train on it. Without a threshold, only updates count."""

    make: Callable[[int], dm_env.Environment]  # from a seed
    rounds: int  # at most; an evaluation comes before each
    steps_per_round: int
    episodes: int  # in one evaluation
    threshold: float | None = None
    solved: float = math.inf  # training stops at this return, well above the threshold


class PointMass(dm_env.Environment):
    """Steer from a point on the unit circle to its centre, and stay there.

    Like LunarLander's bonus for landing, the reward at the goal is a Python int. So it first
    shows late in a run, when the agent has learned to get there.
    """

    EPISODE_STEPS = 20
    SPEED = 0.2
    GOAL_RADIUS = 0.1

    def __init__(self, seed: int) -> None:
        self._random = np.random.default_rng(seed)

    def reset(self) -> dm_env.TimeStep:
        angle = self._random.uniform(0, 2 * math.pi)
        self._position = np.array([math.cos(angle), math.sin(angle)])
        self._steps = 0
        return dm_env.restart(self._position)

    def step(self, action: Any) -> dm_env.TimeStep:
        self._position = np.clip(self._position + self.SPEED * np.clip(action, -1, 1), -1.5, 1.5)
        self._steps += 1
        distance = math.hypot(*self._position)
        reward = 1 if distance < self.GOAL_RADIUS else 1 - distance
        if self._steps == self.EPISODE_STEPS:
            return dm_env.truncation(reward, self._position)
        return dm_env.transition(reward, self._position)

    def observation_spec(self) -> specs.Array:
        return specs.Array((2,), np.float64)

    def action_spec(self) -> specs.BoundedArray:
        return specs.BoundedArray((2,), np.float64, -1, 1)


class CastReward(wrappers.EnvironmentWrapper):
    """Gives every reward the type of its spec. `SinglePrecisionWrapper` leaves an int an int."""

    def step(self, action: Any) -> dm_env.TimeStep:
        timestep = self.environment.step(action)
        return timestep._replace(reward=np.asarray(timestep.reward, self.reward_spec().dtype))


def point_mass(seed: int, cast: bool = True) -> dm_env.Environment:
    environment = wrappers.SinglePrecisionWrapper(PointMass(seed))
    return CastReward(environment) if cast else environment


def from_gym(name: str, episode_steps: int, seed: int) -> dm_env.Environment:
    """Acme's `GymWrapper` casts the rewards by itself."""
    environment = gym.make(name, max_episode_steps=episode_steps, disable_env_checker=True)
    environment.reset(seed=seed)
    return wrappers.SinglePrecisionWrapper(wrappers.GymWrapper(environment))


class ScaledObservations(wrappers.EnvironmentWrapper):
    """CartPole with its four numbers brought to one size, so that a network heeds them all."""

    def reset(self) -> dm_env.TimeStep:
        return self._scaled(self.environment.reset())

    def step(self, action: Any) -> dm_env.TimeStep:
        return self._scaled(self.environment.step(action))

    @staticmethod
    def _scaled(timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        return timestep._replace(observation=timestep.observation / SCALE)


def cartpole(seed: int) -> dm_env.Environment:
    return ScaledObservations(from_gym("CartPole-v1", 200, seed))


class WithoutExhaust(wrappers.EnvironmentWrapper):
    """Removes LunarLander's exhaust, which is only for the picture and never touches the lander.

    Gym ages its particles only when it draws them, so they pile up and slow every step.
    """

    def step(self, action: Any) -> dm_env.TimeStep:
        self.environment.unwrapped._clean_particles(True)
        return self.environment.step(action)


def lunar_lander(episode_steps: int, seed: int) -> dm_env.Environment:
    return WithoutExhaust(from_gym("LunarLanderContinuous-v2", episode_steps, seed))


# Random play scores about 22, and the most is 200.
CARTPOLE = Task(cartpole, rounds=14, steps_per_round=200, episodes=8, threshold=100, solved=160)

# Standing still scores 0, and the most is about 18.
POINT_MASS = Task(point_mass, rounds=15, steps_per_round=200, episodes=10, threshold=10, solved=15)
HALF_CHEETAH = Task(
    functools.partial(from_gym, "HalfCheetah-v4", 200), rounds=2, steps_per_round=400, episodes=1
)
LUNAR_LANDER = Task(functools.partial(lunar_lander, 500), rounds=2, steps_per_round=400, episodes=1)
BALLOON = Task(
    functools.partial(from_gym, "BalloonLearningEnvironment-v0", 25),
    rounds=2,
    steps_per_round=40,
    episodes=1,
)

# The long tier: whole episodes, as the papers play them.
# Standing still scores about 0, and shuffling along on the back under 2,000.
HALF_CHEETAH_LONG = Task(
    functools.partial(from_gym, "HalfCheetah-v4", 1000),
    rounds=12,
    steps_per_round=5000,
    episodes=3,
    threshold=1000,
    solved=2000,
)
# A crash scores under -100, hovering about 0, and a clean landing over 200.
LUNAR_LANDER_LONG = Task(
    functools.partial(lunar_lander, 1000),
    rounds=20,
    steps_per_round=4000,
    episodes=10,
    threshold=100,
    solved=180,
)
