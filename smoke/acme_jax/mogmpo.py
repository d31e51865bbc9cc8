"""MPO with a mixture-of-Gaussians critic, built on Acme. The agent is in mogmpo_starter/."""

from __future__ import annotations

import argparse

import acme

from smoke.acme_jax.mogmpo_starter.mogmpo import MoGMPO, Settings
from smoke.acme_tasks import HALF_CHEETAH, HALF_CHEETAH_LONG, POINT_MASS
from smoke.acme_training import Evaluator, LossLog, close_writer, fixed_batch, train
from smoke.events import Run
from smoke.jax_device import compile_quickly, report_agreement, report_parameters

SHORT = Settings(
    discount=0.8,
    reward_scale=1.0,
    policy_width=32,
    critic_width=64,
    policy_rate=2e-3,
    critic_rate=3e-3,
    mean_bound=0.05,
    stddev_bound=1e-4,
    batch_size=32,
    target_period=20,
    n_step=2,
)
TASKS = {
    "point-mass": (POINT_MASS, SHORT),
    "half-cheetah": (HALF_CHEETAH, SHORT),
    "half-cheetah-long": (HALF_CHEETAH_LONG, Settings()),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", nargs="?", choices=TASKS, default="point-mass")
    task, settings = TASKS[parser.parse_args().task]
    run = Run(task.threshold)
    if settings is SHORT:
        compile_quickly(run)
    settings = settings._replace(
        policy_rate=run.learning_rate(settings.policy_rate),
        critic_rate=run.learning_rate(settings.critic_rate),
        dual_rate=run.learning_rate(settings.dual_rate),
    )

    log = LossLog(run, "loss")
    agent = MoGMPO(acme.make_environment_spec(task.make(run.seed)), settings, run.seed, log)

    report_parameters(run, agent.learner.state.params)
    train(run, task, agent, log, Evaluator(run, task, agent.make_actor()))
    params, target, _, key, _ = agent.learner.state
    report_parameters(run, params)
    report_agreement(run, agent.model.loss, params, target, fixed_batch(task), key)
    close_writer(agent.replay.adder)


if __name__ == "__main__":
    main()
