"""Brax's tasks in their default physics: sizes, seeded reset, and single steps from fixed states.

The arguments are the tasks. Each is lowered from its first pose, at last into the ground.
"""

import sys
from functools import partial
from typing import Any

import jax
import numpy as np
from brax import envs

from smoke.fingerprints.recording import Values, record

DROPS = np.array([0, 0.03, 0.06, 0.1, 0.15, 0.2], "f4")


def waves(count: int, start: Any) -> Any:
    return jax.numpy.sin(start * 99 + np.arange(1, count + 1, dtype="f4") ** 2)


def stepped(task: str) -> Values:
    env = envs.get_environment(task)
    height = 2 if env.sys.link_types[0] == "f" else 1  # of a free body, or of one in a plane

    def step(first: Any, drop: Any) -> Any:
        pose = jax.numpy.asarray(env.sys.init_q).at[height].add(-drop)
        placed = env.pipeline_init(pose, waves(env.sys.qd_size(), drop) / 2)
        after = env.step(first.replace(pipeline_state=placed), waves(env.action_size, -drop))
        return after.obs, after.reward, after.done

    def run(key: Any) -> Any:
        first = env.reset(key)
        return first.obs, jax.lax.map(partial(step, first), DROPS)

    first, (observations, rewards, ends) = jax.jit(run)(jax.random.PRNGKey(0))
    return {
        "action space": int(env.action_size),
        "seconds in a step": round(float(env.dt), 6),
        "seeded reset": np.asarray(first),
        "observation": np.asarray(observations),
        "reward": np.asarray(rewards),
        "termination": np.asarray(ends, bool),
    }


for name in sys.argv[1:]:
    record(f"{name} (Brax)", partial(stepped, name))
