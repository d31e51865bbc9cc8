"""Load, reset and step five tasks of the control suite, without rendering."""

import os
from importlib import metadata

if tuple(map(int, metadata.version("dm-control").split(".")[:3])) >= (1, 0, 4):  # it came then
    os.environ["MUJOCO_GL"] = "disable"

import numpy as np
from dm_control import suite

TASKS = {
    "cartpole": "swingup",
    "cheetah": "run",
    "walker": "walk",
    "finger": "spin",
    "quadruped": "walk",
}

for domain, task in TASKS.items():
    environment = suite.load(domain, task, task_kwargs={"random": 0})
    environment.reset()
    start = environment.physics.get_state()
    for _ in range(3):
        step = environment.step(environment.action_spec().maximum)
    assert 0 <= step.reward <= 1
    assert not np.allclose(start, environment.physics.get_state()), f"{domain} did not move"
