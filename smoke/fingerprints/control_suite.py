"""The common tasks of dm-control's suite: specs, seeded reset, and steps from fixed states."""

import random
from functools import partial

import numpy as np
from dm_control import suite

from smoke.fingerprints import tasks
from smoke.fingerprints.recording import Values, record

STATES = tasks.stored_states("control_states.json")


def control(task: str) -> Values:
    env, draw = suite.load(*task.split("-"), {"random": 0}), random.Random(0).random
    first, spec, steps = env.reset(), env.action_spec(), []
    for state in STATES[task]:
        tasks.put_in_state(env.physics.model.ptr, env.physics.data.ptr, state)
        shares = np.array([draw() for _ in range(spec.shape[0])])
        steps.append(env.step(spec.minimum + shares * (spec.maximum - spec.minimum)))
    return {
        "observation space": str({key: x.shape for key, x in env.observation_spec().items()}),
        "action space": [spec.minimum, spec.maximum],
        "time limit": float(env._step_limit),
        "seeded reset": tasks.numbers(first.observation),
        "observation": [tasks.numbers(step.observation) for step in steps],
        "reward": [float(step.reward) for step in steps],
        "termination": [step.last() for step in steps],
    }


for name in STATES:
    record(f"{name} (dm-control)", partial(control, name))
