"""Win a game of Connect Four, and step Cooperative Pong in parallel."""

import importlib
import pkgutil
from typing import Any

import numpy as np


def newest(family: str, game: str) -> Any:
    folders = importlib.import_module(f"pettingzoo.{family}").__path__
    names = [x.name for x in pkgutil.iter_modules(folders) if x.name.startswith(f"{game}_v")]
    return importlib.import_module(f"pettingzoo.{family}.{max(names)}")


board = newest("classic", "connect_four").env()
board.reset(seed=0)
for column in (0, 1, 0, 1, 0, 1, 0):
    board.step(column)
assert board.rewards == {"player_0": 1, "player_1": -1}

# Without a render mode, 1.28 never draws its screen.
pong = newest("butterfly", "cooperative_pong").parallel_env(render_mode="rgb_array")
pong.reset(seed=0)
screens = [pong.step(dict.fromkeys(pong.agents, 1))[0]["paddle_0"].copy() for _ in range(3)]
assert np.any(screens[0] != screens[-1])
