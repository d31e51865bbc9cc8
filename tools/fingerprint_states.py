"""Choose the fixed states from which the fingerprints of MuJoCo tasks take their steps.

Run it with gymnasium 0.29.1, dm-control 1.0.14 and mujoco 2.3.7. New states make all the evidence
that used the old ones outdated, so this is only needed for a new task.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium  # type: ignore[import-not-found]
import mujoco  # type: ignore[import-not-found]
import numpy as np  # type: ignore[import-not-found,unused-ignore]
from dm_control import suite  # type: ignore[import-not-found]

FOLDER = Path("smoke/fingerprints")
GYM = [
    *("Ant", "HalfCheetah", "Hopper", "Humanoid", "HumanoidStandup", "InvertedDoublePendulum"),
    *("InvertedPendulum", "Pusher", "Reacher", "Swimmer", "Walker2d"),
]
CONTROL = [
    *("acrobot-swingup", "ball_in_cup-catch", "cartpole-swingup", "cheetah-run", "finger-spin"),
    *("hopper-hop", "humanoid-walk", "pendulum-swingup", "quadruped-walk", "reacher-easy"),
    "walker-walk",
]
STEPS = 600
States = list[list[float]]


def choose(data: Any, advance: Callable[[], object], count: int) -> States:
    """Half are spread over the rollout. The rest each have a pair of geoms in contact."""
    visited: States = []
    touching: dict[tuple[int, int], list[float]] = {}
    for _ in range(STEPS):
        advance()
        visited.append(np.round([*data.qpos, *data.qvel], 3).tolist())
        for contact in data.contact:
            touching.setdefault((contact.geom1, contact.geom2), visited[-1])
    contacts = list(dict.fromkeys(map(tuple, touching.values())))[: count // 2]
    spread = np.linspace(0, STEPS - 1, count - len(contacts)).astype(int)
    return [*map(list, contacts), *(visited[index] for index in spread)]


def gym_states(task: str) -> States:
    env = gymnasium.make(f"{task}-v4")
    env.reset(seed=0)
    env.action_space.seed(0)

    def advance() -> None:
        if any(env.step(env.action_space.sample())[2:4]):
            env.reset()

    states = choose(env.unwrapped.data, advance, 24)
    return states + pushing(env.unwrapped.model, env.unwrapped.data) if task == "Pusher" else states


def pushing(model: Any, data: Any) -> States:
    """Random actions never bring the arm to the object, so poses are drawn until they touch."""
    random, found = np.random.default_rng(0), list[list[float]]()
    thing = model.body("object")
    while len(found) < 8:
        data.qpos[:7] = random.uniform(*model.jnt_range[:7].T)
        mujoco.mj_kinematics(model, data)
        offset = data.body("tips_arm").xpos - thing.pos + random.normal(0, 0.05, 3)
        data.qpos[7:9] = offset[1], offset[0]
        mujoco.mj_forward(model, data)
        pairs = [(contact.geom1, contact.geom2) for contact in data.contact]
        is_pushed = any(0 not in pair and thing.id in model.geom_bodyid[[*pair]] for pair in pairs)
        if is_pushed and min(contact.dist for contact in data.contact) > -0.005:
            found.append(np.round([*data.qpos, *np.zeros(model.nv)], 3).tolist())
    return found


def control_states(task: str) -> States:
    env, random = suite.load(*task.split("-"), {"random": 0}), np.random.default_rng(0)
    env.reset()
    spec = env.action_spec()
    return choose(
        env.physics.data.ptr, lambda: env.step(random.uniform(spec.minimum, spec.maximum)), 12
    )


def write(file: str, by_task: dict[str, States]) -> None:
    lines = (
        f'"{task}":{json.dumps(rows, separators=(",", ":"))}' for task, rows in by_task.items()
    )
    (FOLDER / file).write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    write("gym_states.json", {task: gym_states(task) for task in GYM})
    write("control_states.json", {task: control_states(task) for task in CONTROL})
