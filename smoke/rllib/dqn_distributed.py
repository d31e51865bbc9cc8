"""Ape-X's successor in RLlib, on CartPole: DQN with prioritised replay and two runner processes."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from ray.rllib.algorithms.dqn import DQNConfig

from smoke.events import Run
from smoke.gym_cartpole import SCALE, STOP_AT, THRESHOLD, Evaluator, made_up_observations
from smoke.rllib.cartpole import MIN_UPDATES, ScaledCartPole
from smoke.rllib.local_ray import local_ray
from smoke.torch_device import report_agreement, report_parameters, set_to_zero

RUNNERS = 2
FRAGMENT = 64  # steps of each runner in a round; eight updates follow each round
BATCH = 32
ITERATIONS = 32


def configure(run: Run) -> Any:
    config = DQNConfig().environment(ScaledCartPole, disable_env_checking=True)
    config.env_runners(
        num_env_runners=RUNNERS, num_cpus_per_env_runner=0, rollout_fragment_length=FRAGMENT
    )
    config.learners(num_gpus_per_learner=int(run.device == "cuda"))
    config.rl_module(
        model_config={
            "fcnet_hiddens": [64],
            "fcnet_activation": "relu",
            "head_fcnet_hiddens": [64],
            # At this learning rate, every ReLU of the advantages can die in the first updates.
            "head_fcnet_activation": "elu",
        }
    )
    config.training(
        lr=run.learning_rate(0.01),
        gamma=0.9,
        n_step=2,  # replay drops the shorter transitions at an episode's end, which tell most
        epsilon=0.4,
        train_batch_size_per_learner=BATCH,
        training_intensity=2,
        target_network_update_freq=RUNNERS * FRAGMENT,
        num_steps_sampled_before_learning_starts=2 * RUNNERS * FRAGMENT,
    )
    config.reporting(min_sample_timesteps_per_iteration=2 * RUNNERS * FRAGMENT)
    return config.debugging(seed=run.seed)


def record_losses(learner: Any) -> list[float]:
    """A list that gains the loss of each update. RLlib reports only the last."""
    losses: list[float] = []
    compute_gradients = learner.compute_gradients

    def compute_and_record(loss_per_module: Any, **options: Any) -> Any:
        losses.append(sum(loss.item() for loss in loss_per_module.values()))
        return compute_gradients(loss_per_module, **options)

    learner.compute_gradients = compute_and_record
    return losses


def q_values(module: Any, observations: Any) -> Any:
    return module.compute_q_values({"obs": observations})["qf_preds"]


def train(run: Run, algorithm: Any) -> None:
    learner = algorithm.learner_group._learner
    module = learner.module["default_policy"]

    def act(observations: Any) -> Any:
        with torch.no_grad():
            values = q_values(module, torch.as_tensor(observations / SCALE, device=run.device))
        return values.argmax(dim=-1).cpu().numpy()

    # Only the advantages: RLlib never explores an action whose value is exactly zero.
    set_to_zero([layer for layer in module.af.modules() if isinstance(layer, torch.nn.Linear)][-1])
    evaluate, losses = Evaluator(run, act), record_losses(learner)
    report_parameters(run, module)
    evaluate()

    for _ in range(ITERATIONS):
        reported = len(losses)
        run.steps(algorithm.train()["num_env_steps_sampled_lifetime"])
        if len(losses) == reported:
            continue
        run.updates(len(losses), np.mean(losses[reported:]))
        if evaluate() >= STOP_AT and len(losses) >= MIN_UPDATES:
            break

    report_parameters(run, module)
    evaluate()  # a fresh one: the last was picked for being high
    report_agreement(
        run,
        lambda *inputs: (q_values(*inputs) - 1).square().mean(),
        module,
        made_up_observations(32),
    )


def main() -> None:
    run = Run(THRESHOLD)
    with local_ray():
        train(run, configure(run).build_algo())


if __name__ == "__main__":
    main()
