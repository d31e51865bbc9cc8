"""Make, reset and step Hopper, HalfCheetah, Walker2d, Ant, Humanoid and Reacher, as v4."""

import gym
import numpy as np

for body in ("Hopper", "HalfCheetah", "Walker2d", "Ant", "Humanoid", "Reacher"):
    environment = gym.make(f"{body}-v4")
    environment.reset(seed=0)
    states = [environment.step(environment.action_space.high)[0] for _ in range(3)]
    assert np.isfinite(states).all()
    assert np.ptp(states, axis=0).any(), f"{body} did not move"
