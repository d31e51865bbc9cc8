"""Acme's TensorFlow D4PG (Barth-Maron et al., 2018), in one process with a real Reverb server."""

from __future__ import annotations

import argparse
import dataclasses
import functools
from typing import Any

import acme
import sonnet as snt
import tensorflow as tf
from acme.agents.tf import actors, d4pg
from acme.tf import losses, networks

from smoke.acme_tasks import LUNAR_LANDER, POINT_MASS, point_mass
from smoke.acme_training import Evaluator, LossLog, fixed_batch, train
from smoke.events import Run
from smoke.tf_device import report_agreement, report_parameters

TASKS = {
    "point-mass": POINT_MASS,
    # Known to be bad: Reverb refuses the first int reward.
    "point-mass-uncast": dataclasses.replace(
        POINT_MASS, make=functools.partial(point_mass, cast=False)
    ),
    "lunar-lander": LUNAR_LANDER,
}
DISCOUNT = 0.8


def make_policy(actions: acme.specs.BoundedArray) -> snt.Module:
    return snt.Sequential(
        [
            networks.LayerNormMLP([32, 32], activate_final=True),
            # The untrained policy hardly moves, whatever the seed.
            networks.NearZeroInitializedLinear(actions.shape[0]),
            networks.TanhToSpec(actions),
        ]
    )


def make_critic() -> snt.Module:
    return snt.Sequential(
        [
            networks.CriticMultiplexer(),
            networks.LayerNormMLP([64, 64], activate_final=True),
            networks.DiscreteValuedHead(vmin=-6.0, vmax=6.0, num_atoms=21),
        ]
    )


def loss(policy: snt.Module, critic: snt.Module, transitions: acme.types.Transition) -> Any:
    """The learner's two losses, which it computes in a private method, without its targets."""
    o_tm1, a_tm1, r_t, d_t, o_t = map(tf.constant, transitions[:5])
    with tf.GradientTape() as tape:
        a_t = policy(o_t)
        z_t = critic(o_t, a_t)
        q_t = z_t.mean()
    critic_loss = losses.categorical(critic(o_tm1, a_tm1), r_t, DISCOUNT * d_t, z_t)
    return tf.reduce_mean(critic_loss + losses.dpg(q_t, a_t, tape))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", nargs="?", choices=TASKS, default="point-mass")
    task = TASKS[parser.parse_args().task]
    run = Run(task.threshold)
    tf.random.set_seed(run.seed)

    spec = acme.make_environment_spec(task.make(run.seed))
    policy, critic = make_policy(spec.actions), make_critic()
    log = LossLog(run, "critic_loss", "policy_loss")
    agent = d4pg.D4PG(
        spec,
        policy,
        critic,
        discount=DISCOUNT,
        batch_size=32,
        prefetch_size=1,
        target_update_period=25,
        policy_optimizer=snt.optimizers.Adam(run.learning_rate(1e-3)),
        critic_optimizer=snt.optimizers.Adam(run.learning_rate(3e-3)),
        min_replay_size=300,
        samples_per_insert=16,
        n_step=2,
        sigma=0.5,
        logger=log,
        checkpoint=False,
    )

    variables = [*policy.trainable_variables, *critic.trainable_variables]
    report_parameters(run, variables)
    train(run, task, agent, log, Evaluator(run, task, actors.FeedForwardActor(policy)))
    report_parameters(run, variables)
    report_agreement(run, functools.partial(loss, policy, critic, fixed_batch(task)), variables)


if __name__ == "__main__":
    main()
