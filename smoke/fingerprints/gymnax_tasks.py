"""gymnax's classic control and MinAtar: time limit, seeded reset, and steps from that reset."""

from functools import partial
from typing import Any

import gymnax
import jax
import numpy as np

from smoke.fingerprints import tasks
from smoke.fingerprints.recording import Values, record

CLASSIC = ["CartPole-v1", "Pendulum-v1", "Acrobot-v1", "MountainCar-v0"]


def stepped(task: str) -> Values:
    """MinAtar counts in whole numbers, so it may take many steps. The others take three."""
    env, settings = gymnax.make(task)
    space, count = env.action_space(settings), 3 if task in CLASSIC else 60
    waves = np.sin(np.arange(1, count + 1, dtype="f4") ** 2)
    actions = ((waves + 1) / 2 * space.n).astype("i4") if hasattr(space, "n") else waves[:, None]

    def rollout(key: Any) -> Any:
        def step(state: Any, action: Any) -> Any:
            observation, state, reward, *ends = env.step(key, state, action, settings)[:-1]
            return state, (observation, reward, sum(ends) > 0)

        first, state = env.reset(key, settings)
        return first, jax.lax.scan(step, state, actions)[1]

    first, (observations, rewards, ends) = jax.jit(rollout)(jax.random.PRNGKey(0))
    return {
        "time limit": int(settings.max_steps_in_episode),
        "seeded reset": tasks.numbers(first),
        "observation": list(map(tasks.numbers, np.asarray(observations))),
        "reward": tasks.numbers(rewards),
        "termination": np.asarray(ends),
    }


for name in [*CLASSIC, "Breakout-MinAtar", "SpaceInvaders-MinAtar"]:
    record(f"{name} (gymnax)", partial(stepped, name))
