"""Make, reset and step Pong, or Tetris where ale-py comes with no other game."""

from pathlib import Path

import ale_py
import gymnasium

has_pong = any(Path(ale_py.__file__).parent.glob("roms/pong.bin"))
for task in ["ALE/Pong-v5", "PongNoFrameskip-v4"] if has_pong else ["ALE/Tetris-v5"]:
    environment = gymnasium.make(task)
    first, _ = environment.reset(seed=0)
    screens = [environment.step(1)[0] for _ in range(100)]
    assert first.shape == (210, 160, 3)
    assert any((screen != first).any() for screen in screens), f"{task} did not move"
    environment.close()
