"""Make, reset and step Hopper, HalfCheetah, Walker2d, Ant, Humanoid and Reacher, as v4 and v5."""

import gymnasium
import numpy as np

BODIES = ("Hopper", "HalfCheetah", "Walker2d", "Ant", "Humanoid", "Reacher")

tasks = [f"{body}-v{version}" for body in BODIES for version in (4, 5)]
tasks = [task for task in tasks if task in gymnasium.envs.registry]
assert tasks
for task in tasks:
    environment = gymnasium.make(task)
    first, _ = environment.reset(seed=0)
    for _ in range(3):
        observation, reward, *_ = environment.step(environment.action_space.high)
    assert np.isfinite(reward) and np.isfinite(observation).all()
    assert not np.allclose(first, observation), f"{task} did not move"
    environment.close()
