"""Ten Atari games in the emulator: the screen, the memory and the score under fixed actions.

The emulator computes with whole numbers, so a whole rollout can be compared.
"""

import random
import zlib
from functools import partial

import ale_py
import gymnasium

from smoke.fingerprints import tasks
from smoke.fingerprints.recording import Values, record

GAMES = [
    *("Asterix", "BeamRider", "Breakout", "Enduro", "MontezumaRevenge", "MsPacman", "Pong"),
    *("Qbert", "Seaquest", "SpaceInvaders"),
]


def played(task: str, steps: int) -> Values:
    env, draw = gymnasium.make(task), random.Random(0).random
    screen = zlib.crc32(tasks.reset(env, 0).tobytes())
    values = {
        "observation space": tasks.describe(env.observation_space),
        "action space": tasks.describe(env.action_space),
        "time limit": env.unwrapped.ale.getInt("max_num_frames_per_episode"),
        "seeded reset": f"{screen:08x}",
    }
    screens, rewards, ends = [], [], []
    for _ in range(steps):
        observation, reward, terminated, _, _ = env.step(int(draw() * env.action_space.n))
        screens.append(f"{zlib.crc32(observation.tobytes()):08x}")
        rewards.append(float(reward))
        ends.append(bool(terminated))
    return {**values, "screen": screens, "reward": rewards, "termination": ends}


ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
for game in GAMES:
    record(f"ALE/{game}-v5", partial(played, f"ALE/{game}-v5", 120))
for game in ("Breakout", "Pong"):
    record(f"{game}NoFrameskip-v4", partial(played, f"{game}NoFrameskip-v4", 480))
