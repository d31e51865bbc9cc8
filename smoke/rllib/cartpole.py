"""CartPole as RLlib trains on it."""

from __future__ import annotations

from typing import Any

import numpy as np

from smoke.gym_cartpole import SCALE, gym, make_environment  # type: ignore[attr-defined]

MIN_UPDATES = 100  # the first few updates can swing the policy into balance by luck


class ScaledCartPole(gym.ObservationWrapper):
    """RLlib's stock networks take observations as they come, and learn slowly from raw ones."""

    def __init__(self, _config: Any = None) -> None:
        super().__init__(make_environment())
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, SCALE.shape, np.float32)

    def observation(self, observation: Any) -> Any:
        return observation / SCALE
