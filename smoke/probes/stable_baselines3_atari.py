"""One update of PPO on stacked frames from `make_atari_env`: Pong, or Tetris if that is absent."""

from pathlib import Path

import ale_py
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.vec_env import VecFrameStack

torch.set_num_threads(1)
roms = [path.name for path in Path(ale_py.__file__).parent.glob("roms/*.bin")]
game = "PongNoFrameskip-v4" if "pong.bin" in roms else "ALE/Tetris-v5"
frames = VecFrameStack(make_atari_env(game, seed=0), n_stack=4)
model = PPO("CnnPolicy", frames, n_steps=4, batch_size=4, n_epochs=1, seed=0)
before = model.policy.value_net.bias.detach().clone()
model.learn(4)
assert not torch.equal(before, model.policy.value_net.bias)
