"""gymnax's classic control and MinAtar: spaces, time limit, seeded reset, and steps."""

import random
from functools import partial
from typing import Any, Dict, Tuple

import gymnax
import jax
import numpy as np

from smoke.fingerprints import tasks
from smoke.fingerprints.recording import Values, record

# The states reach past the bounds at which an episode ends.
CLASSIC: Dict[str, Dict[str, Tuple[float, float]]] = {
    "CartPole-v1": {"x": (-2.6, 2.6), "x_dot": (-2, 2), "theta": (-0.23, 0.23)},
    "Pendulum-v1": {"theta": (-4, 4), "theta_dot": (-8, 8)},
    "Acrobot-v1": {"joint_angle1": (-3, 3), "joint_angle2": (-3, 3), "velocity_1": (-4, 4)},
    "MountainCar-v0": {"position": (-1.2, 0.6), "velocity": (-0.07, 0.07)},
}
STEPS = 64


def stepped(task: str) -> Values:
    """Each step of classic control starts afresh. MinAtar counts in whole numbers, so it plays."""
    (env, settings), draw = gymnax.make(task), random.Random(0).random

    def between(low: float, high: float) -> Any:
        return np.array([low + draw() * (high - low) for _ in range(STEPS)], "f4")

    space = env.action_space(settings)
    actions = between(0, space.n).astype("i4") if hasattr(space, "n") else between(-3, 3)[:, None]
    states = {name: between(*bounds) for name, bounds in CLASSIC.get(task, {}).items()}

    def rollout(key: Any) -> Any:
        first, start = env.reset(key, settings)

        def step(state: Any, given: Any) -> Any:
            state = start.replace(**given[1]) if states else state
            observation, after, reward, *ends = env.step(key, state, given[0], settings)[:-1]
            return start if states else after, (observation, reward, sum(ends) > 0)

        return first, jax.lax.scan(step, start, (actions, states))[1]

    first, (observations, rewards, ends) = jax.jit(rollout)(jax.random.PRNGKey(0))
    seen = np.asarray(observations)
    return {
        "observation space": str(list(first.shape)),
        "action space": f"{space.n} choices" if hasattr(space, "n") else tasks.numbers(space.high),
        "time limit": int(settings.max_steps_in_episode),
        "seeded reset": np.asarray(first),
        "observation": seen if states else [str(np.flatnonzero(screen)) for screen in seen],
        "reward": np.asarray(rewards, "f4"),
        "termination": np.asarray(ends),
    }


for name in [*CLASSIC, "Breakout-MinAtar", "SpaceInvaders-MinAtar"]:
    record(f"{name} (gymnax)", partial(stepped, name))
