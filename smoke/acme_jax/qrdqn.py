"""Acme's QR-DQN (Dabney et al., 2018) on CartPole, in one process with a real Reverb server."""

from __future__ import annotations

import dataclasses
import math
from typing import Any

import acme
import haiku as hk
import jax
import jax.numpy as jnp
import reverb
from acme.agents.jax import dqn
from acme.jax import networks, utils
from acme.jax.layouts import local_layout

from smoke.acme_tasks import CARTPOLE, Task
from smoke.acme_training import Evaluator, LossLog, close_writer, fixed_batch, train
from smoke.events import Run
from smoke.jax_device import report_agreement, report_parameters

QUANTILES = 11
LOSS = dqn.QrDqn(num_atoms=QUANTILES)


def make_config(run: Run) -> dqn.DQNConfig:
    return dqn.DQNConfig(
        epsilon=0.6,
        learning_rate=run.learning_rate(8e-3),
        discount=0.9,
        n_step=5,
        target_update_period=16,
        batch_size=32,
        num_sgd_steps_per_step=4,
        samples_per_insert=16,
        min_replay_size=200,
        prefetch_size=1,
    )


def make_network(spec: acme.specs.EnvironmentSpec) -> networks.FeedForwardNetwork:
    actions = spec.actions.num_values

    def forward(observation: Any) -> dict[str, Any]:
        he_uniform = hk.initializers.VarianceScaling(2.0, "fan_in", "uniform")
        features = hk.nets.MLP([64, 64], w_init=he_uniform, activate_final=True)(observation)
        # Zero weights tie all actions, so the untrained policy is random play on every seed.
        quantiles = hk.Linear(actions * QUANTILES, w_init=jnp.zeros)(features)
        return {"q_dist": quantiles.reshape(-1, actions, QUANTILES)}

    network = hk.without_apply_rng(hk.transform(forward))
    observation = utils.add_batch_dim(utils.zeros_like(spec.observations))
    return networks.FeedForwardNetwork(
        jax.jit(lambda key: network.init(key, observation)), network.apply
    )


def action_values(network: networks.FeedForwardNetwork) -> networks.FeedForwardNetwork:
    """The network as Acme's policies want it: the mean of each action's quantiles."""
    return networks.FeedForwardNetwork(
        network.init, lambda *inputs: network.apply(*inputs)["q_dist"].mean(axis=-1)
    )


def make_evaluator(
    run: Run,
    task: Task,
    builder: dqn.DQNBuilder,
    network: networks.FeedForwardNetwork,
    learner: acme.VariableSource,
) -> Evaluator:
    greedy = dqn.default_behavior_policy(action_values(network), epsilon=0.0)
    actor = builder.make_actor(jax.random.PRNGKey(run.seed), greedy, variable_source=learner)
    return Evaluator(run, task, actor)


def report_trained(run: Run, task: Task, network: networks.FeedForwardNetwork, params: Any) -> None:
    def loss(online: Any, target: Any, transitions: Any) -> Any:
        return LOSS(network, online, target, reverb.ReplaySample(None, transitions), None)[0]

    report_parameters(run, params)
    report_agreement(run, loss, params, params, fixed_batch(task))


def train_locally(run: Run, config: dqn.DQNConfig, task: Task, evaluated: Task) -> None:
    spec = acme.make_environment_spec(task.make(run.seed))
    network = make_network(spec)
    losses = LossLog(run, "total_loss")
    # One thread both inserts and samples, so a rate limiter that blocked either would deadlock.
    unlimited = dataclasses.replace(
        config,
        min_replay_size=config.min_replay_size // 2,
        samples_per_insert_tolerance_rate=math.inf,
    )
    builder = dqn.DQNBuilder(unlimited, LOSS, logger_fn=lambda: losses)
    agent = local_layout.LocalLayout(
        seed=run.seed,
        environment_spec=spec,
        builder=builder,
        networks=network,
        policy_network=dqn.behavior_policy(action_values(network)),
        min_replay_size=config.min_replay_size,
        samples_per_insert=config.samples_per_insert,
        batch_size=config.batch_size,
        num_sgd_steps_per_step=config.num_sgd_steps_per_step,
        checkpoint=False,
    )

    report_parameters(run, agent.get_variables([""])[0])
    train(run, task, agent, losses, make_evaluator(run, evaluated, builder, network, agent))
    report_trained(run, task, network, agent.get_variables([""])[0])
    close_writer(agent._actor._adder)


def main() -> None:
    run = Run(CARTPOLE.threshold)
    train_locally(run, make_config(run), CARTPOLE, evaluated=CARTPOLE)


if __name__ == "__main__":
    main()
