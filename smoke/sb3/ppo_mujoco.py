"""Stable-Baselines3's PPO balances MuJoCo's inverted pendulum."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

from smoke.events import Run
from smoke.gym_cartpole import STOP_AT, THRESHOLD, Evaluator, made_up_observations
from smoke.sb3.ppo import fixed_loss, train_one_round
from smoke.torch_device import report_agreement, report_parameters, set_to_zero

try:
    import gymnasium as gym
except ImportError:  # before Stable-Baselines3 2.0
    import gym

ROUNDS = 60
ACTORS = 8
UNROLL = 128  # steps of each actor in a round


class PendulumForGym(gym.Env):
    """gym 0.21's model of the task. Its own class needs mujoco-py, which no registry can supply."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (4,), np.float64)
    action_space = gym.spaces.Box(-3, 3, (1,), np.float32)

    def __init__(self) -> None:
        file = Path(gym.__file__).parent / "envs/mujoco/assets/inverted_pendulum.xml"
        self.model = mujoco.MjModel.from_xml_path(str(file))
        self.data, self.random = mujoco.MjData(self.model), np.random.RandomState(0)

    def seed(self, seed: int | None = None) -> None:
        self.random.seed(seed)

    def reset(self, seed: int | None = None) -> Any:
        if seed is not None:
            self.seed(seed)
        mujoco.mj_resetData(self.model, self.data)
        self.data.qpos, self.data.qvel = self.random.uniform(-0.01, 0.01, (2, 2))
        return self._observation()

    def step(self, action: Any) -> tuple[Any, float, bool, dict[str, Any]]:
        self.data.ctrl = action
        mujoco.mj_step(self.model, self.data, nstep=2)
        return self._observation(), 1.0, abs(self.data.qpos[1]) > 0.2, {}

    def _observation(self) -> Any:
        return np.concatenate([self.data.qpos, self.data.qvel])


def make_environment() -> Any:
    return PendulumForGym() if gym.__name__ == "gym" else gym.make("InvertedPendulum-v5")


def main() -> None:
    run = Run(THRESHOLD)
    agent = PPO(
        "MlpPolicy",
        make_vec_env(make_environment, ACTORS, seed=run.seed),
        learning_rate=run.learning_rate(3e-3),
        n_steps=UNROLL,
        batch_size=256,
        gamma=0.95,
        policy_kwargs={"log_std_init": -1},
        seed=run.seed,
        device=run.device,
    )
    set_to_zero(agent.policy.action_net)
    evaluate = Evaluator(run, lambda x: agent.predict(x, deterministic=True)[0], make_environment)
    report_parameters(run, agent.policy)
    evaluate()
    for _ in range(ROUNDS):
        train_one_round(run, agent)
        if evaluate() >= STOP_AT:
            break
    report_parameters(run, agent.policy)
    evaluate()  # a fresh one: the last was picked for being high
    states = made_up_observations(32)
    report_agreement(run, fixed_loss, agent.policy, states, states[:, :1])


if __name__ == "__main__":
    main()
