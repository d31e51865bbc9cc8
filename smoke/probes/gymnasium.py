"""Make, reset and step the classic-control and toy-text tasks, a wrapper and a vector of them."""

import gymnasium
import numpy as np

FAMILIES = ("classic_control", "toy_text")

newest = {
    spec.name: spec.id
    for spec in sorted(gymnasium.envs.registry.values(), key=lambda spec: spec.version or 0)
    if any(family in str(spec.entry_point) for family in FAMILIES)
}
assert {"CartPole", "Pendulum", "FrozenLake", "Taxi"} <= newest.keys()
for task in newest.values():
    environment = gymnasium.wrappers.RecordEpisodeStatistics(gymnasium.make(task))
    environment.reset(seed=0)
    environment.action_space.seed(0)
    for _ in range(20):
        _, reward, terminated, truncated, _ = environment.step(environment.action_space.sample())
        assert np.isfinite(reward)
        if terminated or truncated:
            environment.reset()

# A pole that is always pushed one way falls within 30 steps.
vector = gymnasium.vector.SyncVectorEnv([lambda: gymnasium.make("CartPole-v1")] * 2)
vector.reset(seed=0)
assert np.any([vector.step(np.zeros(2, int))[2] for _ in range(30)], axis=0).all()
