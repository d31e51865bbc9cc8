"""Make, reset and step classic-control and toy-text tasks, and a vector of them."""

import gym
import numpy as np

TASKS = ("CartPole-v1", "Acrobot-v1", "MountainCar-v0", "Pendulum-v1", "FrozenLake-v1", "Taxi-v3")

# A step gives four values before gym 0.26, and five from then on.
for task in TASKS:
    environment = gym.make(task)
    environment.reset()
    environment.action_space.seed(0)
    for _ in range(20):
        _, reward, *ended, _ = environment.step(environment.action_space.sample())
        assert np.isfinite(reward)
        if any(ended):
            environment.reset()

poles = gym.vector.make("CartPole-v1", num_envs=2, asynchronous=False)
poles.reset()
falls = sum(poles.step(np.array([1, 1]))[2].astype(int) for _ in range(30))
assert np.all(falls), "a pole that is always pushed one way must fall"
