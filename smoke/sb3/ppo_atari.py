"""Stable-Baselines3's PPO makes a few updates on Atari frames, far too few to learn a game."""

from __future__ import annotations

from pathlib import Path

import ale_py
import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.vec_env import VecFrameStack

from smoke.events import Run
from smoke.sb3.ppo import fixed_loss, train_one_round
from smoke.torch_device import report_agreement, report_parameters

ROUNDS = 4


def main() -> None:
    run = Run(threshold=None)
    has_pong = any(Path(ale_py.__file__).parent.glob("roms/pong.bin"))  # from ale-py 0.9 on
    game = "PongNoFrameskip-v4" if has_pong else "ALE/Tetris-v5"
    frames = VecFrameStack(make_atari_env(game, n_envs=2, seed=run.seed), n_stack=4)
    agent = PPO(
        "CnnPolicy",
        frames,
        learning_rate=run.learning_rate(2.5e-4),
        n_steps=16,
        batch_size=8,
        n_epochs=4,
        seed=run.seed,
        device=run.device,
    )
    report_parameters(run, agent.policy)
    for _ in range(ROUNDS):
        train_one_round(run, agent)
    report_parameters(run, agent.policy)
    screens = np.random.RandomState(0).randint(256, size=(4, 4, 84, 84)).astype(np.uint8)
    report_agreement(run, fixed_loss, agent.policy, screens, np.arange(4))


if __name__ == "__main__":
    main()
