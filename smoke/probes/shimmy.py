"""Play an episode of gym's CartPole through Shimmy, as an environment of gymnasium."""

import gymnasium
import shimmy  # noqa: F401 (it registers the adapters)
from gym.envs.classic_control import CartPoleEnv

environment = gymnasium.make("GymV26Environment-v0", env=CartPoleEnv())
assert isinstance(environment.action_space, gymnasium.spaces.Discrete)
environment.reset(seed=0)
assert any(environment.step(0)[2] for _ in range(30)), "a pole that is pushed one way must fall"
