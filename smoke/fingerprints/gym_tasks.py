"""The tasks of gym or gymnasium: spaces, time limit, seeded reset, and steps from fixed states.

The arguments are the module, and then the families to record.
"""

import importlib
import random
import sys
from functools import partial
from typing import Any, Dict, List, Tuple

import numpy as np

from smoke.fingerprints import tasks
from smoke.fingerprints.recording import Values, record

gym = importlib.import_module(sys.argv[1])

# The states reach past the bounds at which an episode ends.
CLASSIC: Dict[str, List[Tuple[float, float]]] = {
    "CartPole-v0": [(-2.6, 2.6), (-2, 2), (-0.23, 0.23), (-2, 2)],
    "CartPole-v1": [(-2.6, 2.6), (-2, 2), (-0.23, 0.23), (-2, 2)],
    "Acrobot-v1": [(-3.1, 3.1), (-3.1, 3.1), (-4, 4), (-9, 9)],
    "MountainCar-v0": [(-1.2, 0.6), (-0.07, 0.07)],
    "MountainCarContinuous-v0": [(-1.2, 0.6), (-0.07, 0.07)],
    "Pendulum-v1": [(-4, 4), (-8, 8)],
}
BOX2D = [
    *(f"LunarLander{kind}-v{version}" for kind in ("", "Continuous") for version in (2, 3)),
    "BipedalWalker-v3",
    "BipedalWalkerHardcore-v3",
]
STATES = tasks.stored_states("gym_states.json")


def classic(task: str) -> Values:
    env, draw, steps = gym.make(task), random.Random(1).random, []
    values = tasks.outline(env)
    for _, action in zip(range(100), tasks.actions(env.action_space)):
        tasks.reset(env, 0)
        env.unwrapped.state = np.array([low + draw() * (high - low) for low, high in CLASSIC[task]])
        steps.append(env.step(action))
    return {**values, **tasks.transitions(steps)}


def box2d(task: str) -> Values:
    """Box2D's state cannot be set whole, so the body is lowered, at last into the ground."""
    env, steps = gym.make(task), []
    values, actions, inner = tasks.outline(env), tasks.actions(env.action_space), env.unwrapped
    is_lander = task.startswith("Lunar")
    for drop in (0, 4, 9, 9.4, 9.5, 9.6, 9.8) if is_lander else (0, 0.1, 0.2, 0.4):
        tasks.reset(env, 0)
        for body in [inner.lander if is_lander else inner.hull, *inner.legs]:
            body.position = (body.position.x, body.position.y - drop)
        steps += [env.step(next(actions)) for _ in range(3)]
    return {**values, **tasks.transitions(steps)}


def mujoco(task: str, margin: float = 1) -> Values:
    env, steps = gym.make(task), []
    inner = env.unwrapped
    inner.model.geom_margin[:] *= margin
    values = tasks.outline(env)
    for state, action in zip(STATES[task.partition("-")[0]], tasks.actions(env.action_space)):
        tasks.put_in_state(inner.model, inner.data, state)
        steps.append(env.step(action))
    return {**values, **tasks.transitions(steps)}


class Counter(gym.Env):  # type: ignore[name-defined]
    """It shows the number of its steps, and ends after the second."""

    observation_space = gym.spaces.Box(0, 9, (1,), np.float32)
    action_space = gym.spaces.Discrete(2)
    has_two_flags = tuple(map(int, gym.__version__.split(".")[:2])) >= (0, 26)

    def reset(self, **_: Any) -> Any:
        self.count = np.zeros(1, np.float32)
        return (self.count, {}) if self.has_two_flags else self.count

    def step(self, _: int) -> Any:
        self.count = self.count + 1
        flags = [bool(self.count[0] >= 2), False][: 1 + self.has_two_flags]
        return (self.count, 1.0, *flags, {})


def vector(kind: str, **options: Any) -> Values:
    envs = getattr(gym.vector, kind)([Counter], **options)
    envs.reset()
    steps = [envs.step(np.zeros(1, int)) for _ in range(6)]
    envs.close()
    return {
        "steps shown": " ".join(f"{step[0][0][0]:g}" for step in steps),
        "rewards": " ".join(f"{step[1][0]:g}" for step in steps),
    }


def record_mujoco(version: str) -> None:
    for task in (f"{name}-{version}" for name in STATES):
        record(task, partial(mujoco, task))
        if task.startswith(("Ant", "Hopper", "Humanoid", "Pusher")):  # their geoms have margins
            record(task, partial(mujoco, task, 0.5), switch="env.unwrapped.model.geom_margin /= 2")


def record_vector() -> None:
    for kind in ("SyncVectorEnv", "AsyncVectorEnv"):
        subject = f"vector reset ({kind})"
        record(subject, partial(vector, kind))
        same_step = partial(vector, kind, autoreset_mode="SameStep")
        record(subject, same_step, switch='autoreset_mode="SameStep"')


SIMPLE: Dict[str, List[Any]] = {"classic": [classic, CLASSIC], "box2d": [box2d, BOX2D]}
for family in sys.argv[2:]:
    if family in SIMPLE:
        measure, names = SIMPLE[family]
        for name in names:
            record(name, partial(measure, name))
    elif family == "vector":
        record_vector()
    else:
        record_mujoco(family)
