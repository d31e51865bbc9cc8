"""Drive an Acme agent with Acme's own environment loop, and tell the harness how it goes."""

from __future__ import annotations

from typing import Any, Iterator, Mapping

import acme
import numpy as np
from acme import types
from acme.utils import loggers

from smoke.acme_tasks import Task
from smoke.events import Run

# Keeps the episodes of an evaluation apart from those of any seed's training.
EVALUATION_SEED_OFFSET = 2**30


class LossLog(loggers.Logger):
    """A logger for a learner: it keeps every loss, and the learner's own count of updates."""

    def __init__(self, run: Run, *loss_keys: str) -> None:
        self._run = run
        self._loss_keys = loss_keys
        self._losses: list[float] = []
        self._updates = 0

    def write(self, data: Mapping[str, Any]) -> None:
        self._losses.append(sum(float(data[key]) for key in self._loss_keys))
        self._updates = data["steps"]

    def report(self) -> None:
        if self._losses:
            self._run.updates(self._updates, np.mean(self._losses))
            self._losses.clear()

    def close(self) -> None:
        self.report()


class Evaluator:
    """Plays an actor that does not explore, on new episodes each time."""

    def __init__(self, run: Run, task: Task, actor: acme.Actor) -> None:
        self._run = run
        self._episodes = task.episodes
        self._actor = actor
        self._loop = acme.EnvironmentLoop(
            task.make(run.seed + EVALUATION_SEED_OFFSET),
            actor,
            logger=loggers.NoOpLogger(),
            should_update=False,
        )

    def __call__(self) -> float:
        """Report the mean return of the learner's latest policy, and return it."""
        self._actor.update(wait=True)
        returns = [self._loop.run_episode()["episode_return"] for _ in range(self._episodes)]
        mean_return = float(np.mean(returns))
        self._run.evaluation(mean_return)
        return mean_return


def rounds(task: Task, evaluate: Evaluator) -> Iterator[int]:
    """Number the rounds of training, with evaluations around them, until the task is solved."""
    for number in range(1, task.rounds + 1):
        if evaluate() >= task.solved:
            break
        yield number
    # Always a fresh one: an evaluation that stops the training was picked for being high.
    evaluate()


def train(run: Run, task: Task, agent: acme.Actor, losses: LossLog, evaluate: Evaluator) -> None:
    """Train an agent that acts and learns in one thread."""
    loop = acme.EnvironmentLoop(task.make(run.seed), agent, logger=loggers.NoOpLogger())
    steps = 0
    for number in rounds(task, evaluate):
        while steps < number * task.steps_per_round:
            steps = loop.run_episode()["steps"]
            run.steps(steps)
            losses.report()


def close_writer(adder: Any) -> None:
    """Reverb's server waits five seconds at its end for an open writer, and Acme closes none."""
    adder._ReverbAdder__writer = None  # the last reference


def fixed_batch(task: Task, size: int = 32) -> types.Transition:
    """The same transitions on every call, for comparing one device with another."""
    environment = task.make(0)
    spec = environment.action_spec()
    random = np.random.default_rng(0)
    discrete = np.issubdtype(spec.dtype, np.integer)
    rows = []
    before = environment.reset()
    for _ in range(size):
        draw = random.integers(spec.num_values) if discrete else random.uniform(-1, 1, spec.shape)
        action = np.asarray(draw, spec.dtype)
        after = environment.step(action)
        rows.append((before.observation, action, after.reward, after.discount, after.observation))
        before = environment.reset() if after.last() else after
    return types.Transition(*map(np.stack, zip(*rows)))
