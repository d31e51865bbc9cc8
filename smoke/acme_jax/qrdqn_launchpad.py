"""Acme's QR-DQN as a Launchpad program: a Reverb server, a learner and two actors.

Acme's own `DistributedLayout` cannot end cleanly: `lp.stop()` finds its nodes blocked inside
Reverb's rate limiter, and Launchpad then kills them. These nodes leave Reverb before the stop.
"""

from __future__ import annotations

import argparse
import functools
import sys
import threading
from typing import Any, Iterator

import acme
import jax
import launchpad as lp
from absl import flags
from acme.agents.jax import dqn
from acme.utils import loggers

from smoke.acme_jax import qrdqn
from smoke.acme_tasks import BALLOON, CARTPOLE, Task
from smoke.acme_training import LossLog, rounds
from smoke.events import Run
from smoke.jax_device import report_parameters

TASKS = {"cartpole": CARTPOLE, "balloon": BALLOON}
ACTORS = 2


class Samples:
    """A stream from Reverb that can be closed while the learner's prefetching thread reads it."""

    def __init__(self, iterator: Iterator[Any]) -> None:
        self._iterator = iterator
        self._reading = threading.Lock()

    def __iter__(self) -> Samples:
        return self

    def __next__(self) -> Any:
        with self._reading:
            return next(self._iterator)

    def close(self) -> None:
        with self._reading:
            self._iterator = iter(())


class Learner:
    """The node that trains and evaluates, serves the actors, and ends the program."""

    def __init__(self, run: Run, task: Task, spec: acme.specs.EnvironmentSpec, replay: Any) -> None:
        self._run, self._task, self._replay = run, task, replay
        self._config = qrdqn.make_config(run)
        self._network = qrdqn.make_network(spec)
        self._losses = LossLog(run, "total_loss")
        self._builder = dqn.DQNBuilder(self._config, qrdqn.LOSS, logger_fn=lambda: self._losses)
        self._samples = Samples(self._builder.make_dataset_iterator(replay))
        self._learner = self._builder.make_learner(
            jax.random.PRNGKey(run.seed), self._network, self._samples, replay
        )
        self._training = True
        self._actor_steps = [0] * ACTORS
        self._acting = set(range(ACTORS))

    def get_variables(self, names: list[str]) -> list[Any]:
        return self._learner.get_variables(names)

    def wants_episode(self, actor: int, steps: int) -> bool:
        """An actor calls this between episodes, with its steps so far."""
        self._actor_steps[actor] = steps
        self._run.steps(sum(self._actor_steps))
        wanted = self._training
        if not wanted:
            self._acting.remove(actor)
        return wanted

    def run(self) -> None:
        run, task, config = self._run, self._task, self._config
        evaluate = qrdqn.make_evaluator(run, task, self._builder, self._network, self._learner)
        samples_per_step = config.batch_size * config.num_sgd_steps_per_step
        report_parameters(run, self.get_variables([""])[0])
        for _ in rounds(task, evaluate):
            # The rate limiter holds the actors to this ratio, whatever the machine's speed.
            for _ in range(task.steps_per_round * config.samples_per_insert // samples_per_step):
                self._learner.step()
            self._losses.report()
        qrdqn.report_trained(run, task, self._network, self.get_variables([""])[0])
        self._end_program()

    def _end_program(self) -> None:
        # The sampler goes first, while the actors still feed it.
        self._samples.close()
        self._training = False
        while self._acting and not lp.wait_for_stop(0.05):
            # An empty table lets in the actors that the rate limiter is holding.
            self._replay.reset(self._config.replay_table_name)
        lp.stop()
        lp.wait_for_stop()


def act(run: Run, task: Task, number: int, replay: Any, learner: Any) -> None:
    """The node of one actor."""
    seed = run.seed * ACTORS + number
    environment = task.make(seed)
    network = qrdqn.make_network(acme.make_environment_spec(environment))
    builder = dqn.DQNBuilder(qrdqn.make_config(run), qrdqn.LOSS)
    policy = dqn.behavior_policy(qrdqn.action_values(network))
    actor = builder.make_actor(
        jax.random.PRNGKey(seed), policy, builder.make_adder(replay), variable_source=learner
    )
    loop = acme.EnvironmentLoop(
        environment, actor, logger=loggers.NoOpLogger(), should_update=False
    )
    steps = 0
    while learner.wants_episode(number, steps):
        actor.update(wait=True)
        steps = loop.run_episode()["steps"]
    lp.wait_for_stop()


def make_program(run: Run, task: Task) -> lp.Program:
    spec = acme.make_environment_spec(task.make(run.seed))
    builder = dqn.DQNBuilder(qrdqn.make_config(run), qrdqn.LOSS)
    program = lp.Program("qrdqn")
    tables = functools.partial(builder.make_replay_tables, spec)
    replay = program.add_node(lp.ReverbNode(tables), label="replay")
    learner = program.add_node(lp.CourierNode(Learner, run, task, spec, replay), label="learner")
    for number in range(ACTORS):
        program.add_node(lp.PyNode(act, run, task, number, replay, learner), label="actor")
    return program


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", nargs="?", choices=TASKS, default="cartpole")
    parser.add_argument("--processes", action="store_true", help="one for each node, not a thread")
    arguments = parser.parse_args()
    task = TASKS[arguments.task]
    run = Run(task.threshold)

    # By default Launchpad kills everything ten seconds after a stop: too soon on a busy machine.
    flags.FLAGS([sys.argv[0], "--lp_termination_notice_secs=20"])
    launch_type = "local_mp" if arguments.processes else "local_mt"
    nodes = lp.launch(make_program(run, task), launch_type, terminal="current_terminal")

    # Launchpad does not see a process's exit code, but no sound node ends before the stop.
    nodes.wait(return_on_first_completed=True)
    if not nodes.stop_event().is_set():
        nodes.stop_and_wait()
        sys.exit("A Launchpad node ended before the program was stopped.")
    nodes.wait()


if __name__ == "__main__":
    main()
