"""RLlib's Ape-X DQN on CartPole, with a given number of rollout workers, on either framework."""

from __future__ import annotations

import argparse
import time
from types import ModuleType
from typing import Any

import numpy as np
from ray.rllib.algorithms.apex_dqn import ApexDQNConfig
from ray.tune.logger import NoopLogger

from smoke.events import Run
from smoke.gym_cartpole import SCALE, STOP_AT, THRESHOLD, Evaluator
from smoke.rllib.cartpole import MIN_UPDATES, ScaledCartPole
from smoke.rllib.local_ray import local_ray

ITERATIONS = 25
STEPS_PER_ROUND = 128  # of all workers together; eight updates follow each round
FRAGMENT = 16
BATCH = 32


def configure(run: Run, workers: int, framework: str = "tf") -> Any:
    config = ApexDQNConfig().environment(ScaledCartPole, disable_env_checking=True)
    one_thread = {"intra_op_parallelism_threads": 1, "inter_op_parallelism_threads": 1}
    config.framework(framework, local_tf_session_args=one_thread)
    config.tf_session_args.update(one_thread)
    config.resources(num_gpus=int(run.device == "cuda"), num_cpus_per_worker=0)
    config.rollouts(
        num_rollout_workers=workers,
        num_envs_per_worker=STEPS_PER_ROUND // FRAGMENT // max(workers, 1),
        rollout_fragment_length=FRAGMENT,
    )
    config.training(
        model={"fcnet_hiddens": [64], "fcnet_activation": "relu"},
        hiddens=[64],
        lr=run.learning_rate(0.01),
        gamma=0.9,
        n_step=5,
        train_batch_size=BATCH,
        training_intensity=2,
        target_network_update_freq=8 * BATCH,
        num_steps_sampled_before_learning_starts=2 * STEPS_PER_ROUND,
        replay_buffer_config={"capacity": 16384},
        # Wait for every sample, so that load changes the duration and not the training.
        timeout_s_sampler_manager=None,
        timeout_s_replay_manager=None,
    )
    config.optimizer.update(num_replay_buffer_shards=1, max_weight_sync_delay=FRAGMENT)
    # Workers take their epsilon from Ape-X's ladder. With none, use its top rung.
    config.exploration_config.update(initial_epsilon=0.4, final_epsilon=0.4)
    config.reporting(
        min_time_s_per_iteration=0, min_sample_timesteps_per_iteration=2 * STEPS_PER_ROUND
    )
    config.debugging(seed=run.seed, logger_config={"type": NoopLogger})
    config.simple_optimizer = True  # builds no copies of the graph for several GPUs
    return config


def wait_for_learner(thread: Any) -> None:
    """Let the learner finish its queue, so that the weights hold still while they are judged."""
    thread.inqueue.put((None, None))  # skipped, and taken only once the last update is done
    while not thread.inqueue.empty():
        if not thread.is_alive():
            raise RuntimeError("RLlib's learner thread died")
        time.sleep(0.002)


def record_losses(learner: Any, backend: ModuleType) -> list[float]:
    """A list that gains the loss of each update. RLlib's DQN leaves it out of its statistics."""
    losses: list[float] = []
    loss_of = backend.loss_reader(learner.get_policy())
    learn_on_batch = learner.learn_on_batch

    def learn_and_record(batch: Any) -> Any:
        results = learn_on_batch(batch)
        losses.extend(map(loss_of, results.values()))
        return results

    learner.learn_on_batch = learn_and_record
    return losses


def train(run: Run, algorithm: Any, backend: ModuleType) -> None:
    policy = algorithm.get_policy()
    evaluate = Evaluator(run, lambda raw: policy.compute_actions(raw / SCALE, explore=False)[0])
    backend.start_indifferent(policy)  # a random network sometimes balances the pole by luck
    algorithm.workers.sync_weights()
    losses = record_losses(algorithm.workers.local_worker(), backend)
    backend.report_parameters(run, policy)
    evaluate()

    for _ in range(ITERATIONS):
        reported = len(losses)
        run.steps(algorithm.train()["num_env_steps_sampled"])
        wait_for_learner(algorithm.learner_thread)
        if len(losses) == reported:
            continue
        run.updates(len(losses), np.mean(losses[reported:]))
        if evaluate() >= STOP_AT and len(losses) >= MIN_UPDATES:
            break

    backend.report_parameters(run, policy)
    evaluate()
    if run.device == "cuda":
        backend.report_agreement(run, policy)


def load_backend(framework: str) -> ModuleType:
    """A stack has only one of the two."""
    if framework == "torch":
        from smoke.rllib import torch_policy

        return torch_policy
    from smoke.rllib import graph_policy

    return graph_policy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workers", type=int)
    parser.add_argument("framework", nargs="?", choices=["tf", "torch"], default="tf")
    arguments = parser.parse_args()
    backend = load_backend(arguments.framework)
    run = Run(THRESHOLD)
    config = configure(run, arguments.workers, arguments.framework)
    with local_ray():
        train(run, config.build(), backend)


if __name__ == "__main__":
    main()
