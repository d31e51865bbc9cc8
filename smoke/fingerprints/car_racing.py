"""CarRacing in the module that is the argument: spaces, time limit, track, and first steps."""

import importlib
import sys
from functools import partial

from smoke.fingerprints import tasks
from smoke.fingerprints.recording import Values, record

gym = importlib.import_module(sys.argv[1])


def raced(task: str) -> Values:
    """The car starts from rest on the road, so ten steps leave rounding no room to grow."""
    env, steps, speeds = gym.make(task), [], []
    values, inner = tasks.outline(env), env.unwrapped
    for _, action in zip(range(10), tasks.actions(env.action_space)):
        steps.append(env.step(action))
        speeds.append([*inner.car.hull.linearVelocity, inner.car.hull.angularVelocity])
    return {**values, "track": inner.track, "speed": speeds, **tasks.transitions(steps)}


for version in (1, 2, 3):
    record(f"CarRacing-v{version}", partial(raced, f"CarRacing-v{version}"))
