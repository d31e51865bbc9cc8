"""What the fingerprints of tasks share, over all the APIs that gym has had."""

import inspect
import json
import random
from pathlib import Path
from typing import Any, Dict, Iterator, List, Sequence, Tuple

import numpy as np

from smoke.fingerprints.recording import Values

MOST_NUMBERS = 64


def numbers(observation: Any) -> List[float]:
    """A long observation keeps its start, and the rest becomes the means of 16 parts."""
    if isinstance(observation, dict):
        observation = np.concatenate([np.ravel(observation[key]) for key in sorted(observation)])
    flat = np.ravel(observation).astype(np.float64)
    if len(flat) > MOST_NUMBERS:
        parts = np.array_split(flat[MOST_NUMBERS - 16 :], 16)
        flat = np.concatenate([flat[: MOST_NUMBERS - 16], [part.mean() for part in parts]])
    return flat.tolist()


def reset(env: Any, seed: int) -> Any:
    if "seed" not in inspect.signature(env.unwrapped.reset).parameters:
        env.seed(seed)
        return env.reset()
    result = env.reset(seed=seed)
    return result[0] if isinstance(result, tuple) else result


def describe(space: Any) -> str:
    if hasattr(space, "spaces"):
        return "; ".join(f"{key}: {describe(space[key])}" for key in sorted(space.spaces))
    if hasattr(space, "n"):
        return f"{space.n} choices"
    return f"{space.dtype}{list(space.shape)} from {_bounds(space.low)} to {_bounds(space.high)}"


def _bounds(array: Any) -> str:
    flat = np.ravel(array) + 0.0  # -0 becomes 0
    return " ".join(f"{bound:.4g}" for bound in (flat[:1] if (flat == flat[0]).all() else flat))


def outline(env: Any) -> Values:
    """All of a task but its steps."""
    return {
        "observation space": describe(env.observation_space),
        "action space": describe(env.action_space),
        "time limit": env.spec.max_episode_steps,
        "seeded reset": [numbers(reset(env, seed)) for seed in (0, 1)],
    }


def actions(space: Any) -> Iterator[Any]:
    """From Python's own generator, which no release of a package can change."""
    draw = random.Random(0).random
    while True:
        if hasattr(space, "n"):
            yield int(draw() * space.n)
        else:
            shares = np.array([draw() for _ in space.low])
            yield (space.low + shares * (space.high - space.low)).astype(space.dtype)


def transitions(steps: Sequence[Tuple[Any, ...]]) -> Values:
    """From what `step` returned, with one flag for the end or with two."""
    return {
        "observation": [numbers(step[0]) for step in steps],
        "reward": [float(step[1]) for step in steps],
        "termination": [bool(any(step[2:-1])) for step in steps],
    }


def stored_states(file: str) -> Dict[str, List[List[float]]]:
    """By task, the positions and then the velocities that tools/fingerprint_states.py chose."""
    return json.loads(Path(__file__).with_name(file).read_text(encoding="utf-8"))


def put_in_state(model: Any, data: Any, state: Sequence[float]) -> None:
    """Nothing of an earlier step is left, not even the solver's first guess."""
    import mujoco

    mujoco.mj_resetData(model, data)
    data.qpos[:], data.qvel[:] = state[: model.nq], state[model.nq :]
    mujoco.mj_normalizeQuat(model, data.qpos)  # the stored numbers are rounded
    mujoco.mj_forward(model, data)
