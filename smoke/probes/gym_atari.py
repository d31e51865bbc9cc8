"""Make, reset and step Pong, or Tetris where ale-py comes with no other game."""

from pathlib import Path

import ale_py
import gym

games = {path.stem for path in Path(ale_py.__file__).parent.glob("roms/*.bin")}
environment = gym.make("ALE/Pong-v5" if "pong" in games else "ALE/Tetris-v5")
environment.reset()
screens = {environment.step(1)[0].tobytes() for _ in range(100)}
assert len(screens) > 1, "the game did not move"
