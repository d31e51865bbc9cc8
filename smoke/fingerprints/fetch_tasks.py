"""The Fetch robot's tasks: spaces, time limit, seeded reset, and single steps from that reset."""

from functools import partial

import gymnasium
import gymnasium_robotics
import numpy as np

from smoke.fingerprints import tasks
from smoke.fingerprints.recording import Values, record


def fetch(task: str) -> Values:
    env, steps = gymnasium.make(task), []
    values, inner = tasks.outline(env), env.unwrapped
    for seed, action in zip(range(6), tasks.actions(env.action_space)):
        tasks.reset(env, seed)
        if inner.has_object and seed % 2:  # against the gripper
            gripper = inner.data.site("robot0:grip").xpos
            inner.data.joint("object0:joint").qpos[:3] = gripper + np.array([0.035, 0, 0])
        steps.append(env.step(action))
    return {**values, **tasks.transitions(steps)}


def newest(name: str) -> Values:
    """Each release has one version of a task, and users take that."""
    known = [spec for spec in gymnasium.registry.values() if spec.name == name]
    return fetch(max(known, key=lambda spec: spec.version).id)


if not any(task.startswith("Fetch") for task in gymnasium.registry):
    gymnasium_robotics.register_robotics_envs()
for name in ("FetchReach", "FetchPush", "FetchSlide", "FetchPickAndPlace"):
    record(f"{name} (its newest version)", partial(newest, name))
    for version in (2, 3, 4):
        record(f"{name}-v{version}", partial(fetch, f"{name}-v{version}"))
