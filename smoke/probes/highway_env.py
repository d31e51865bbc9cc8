"""Make, reset and step the highway, merge, roundabout and parking tasks."""

import gymnasium
import highway_env  # noqa: F401 (it registers the tasks)
import numpy as np

for task in ("highway-fast", "merge", "roundabout", "parking"):
    environment = gymnasium.make(f"{task}-v0")
    environment.reset(seed=0)
    environment.action_space.seed(0)
    start = environment.unwrapped.vehicle.position.copy()
    reward = environment.step(environment.action_space.sample())[1]
    assert np.isfinite(reward)
    assert (environment.unwrapped.vehicle.position != start).any(), f"the car of {task} stood still"
