"""Make, reset and step a task each of Fetch, the Shadow Hand, Adroit and the mazes."""

import gymnasium
import gymnasium_robotics  # noqa: F401 (it registers the tasks)
import numpy as np

for name in ("FetchPush", "HandReach", "AdroitHandDoor", "PointMaze_UMaze"):
    versions = [spec.version for spec in gymnasium.envs.registry.values() if spec.name == name]
    environment = gymnasium.make(f"{name}-v{max(versions, default=1)}")
    first, _ = environment.reset(seed=0)
    last, reward, *_ = environment.step(environment.action_space.high)
    before, after = (
        gymnasium.spaces.flatten(environment.observation_space, x) for x in (first, last)
    )
    assert np.isfinite(reward)
    assert not np.allclose(before, after), f"{name} did not move"
