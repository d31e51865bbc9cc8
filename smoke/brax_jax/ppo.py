"""Brax's own PPO (Schulman et al. 2017), on its inverted pendulum with Brax's own physics."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from typing import Any, Mapping

import jax
import jax.numpy as jnp
import numpy as np
from brax import envs
from brax.training import acting
from brax.training.agents.ppo import networks, train

from smoke.events import Run
from smoke.jax_device import compile_quickly, report_agreement, report_parameters

THRESHOLD = 70  # left alone, the pole falls in about 25 steps
STOP_AT = 95  # too far over the threshold for a lucky evaluation to bridge
EPISODE_CAP = 100
ROUNDS = 5
ACTORS = 64
UNROLL = 16
MINIBATCHES = 4
EPOCHS = 8
STEPS_PER_BATCH = ACTORS * UNROLL
STEPS_PER_ROUND = 8 * STEPS_PER_BATCH  # mostly enough; Brax compiles again for a second round

make_networks = partial(
    networks.make_ppo_networks,
    policy_hidden_layer_sizes=(32,),
    value_hidden_layer_sizes=(64, 64),
    # With small weights the untrained policy hardly pushes, so no seed balances by luck.
    policy_network_kernel_init_fn=jax.nn.initializers.normal,
    policy_network_kernel_init_kwargs={"stddev": 0.01},
)


class Solved(Exception):
    """Brax's loop has no other way to stop early."""


class Evaluator(acting.Evaluator):
    """Brax's, with inputs of one type throughout. Otherwise it compiles the physics twice."""

    def run_evaluation(self, params: Any, *arguments: Any, **options: Any) -> Any:
        self._eval_state_to_donate = None  # only its memory is used
        return super().run_evaluation(jax.device_get(params), *arguments, **options)


class Reporter:
    """Brax calls both methods before the first round, and `weights` first after each one."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self.params: Any = None

    def weights(self, steps: int, _make_policy: Any, params: Any) -> None:
        self.params = params[1:]  # the policy's and the critic's, without the normaliser's
        if steps == 0:
            report_parameters(self._run, self.params)

    def progress(self, steps: int, metrics: Mapping[str, Any]) -> None:
        if steps:
            self._run.steps(steps)
            updates = steps // STEPS_PER_BATCH * EPOCHS * MINIBATCHES
            self._run.updates(updates, metrics["training/total_loss"])
        self._run.evaluation(metrics["eval/episode_reward"])
        if steps and metrics["eval/episode_reward"] >= STOP_AT:
            raise Solved


def fixed_loss(params: Any, observations: Any) -> Any:
    """The likelihood of one action and the error of one value, through Brax's networks."""
    ppo = make_networks(observations.shape[-1], 1)
    logits = ppo.policy_network.apply(None, params[0], observations)
    likelihood = ppo.parametric_action_distribution.log_prob(logits, jnp.full((1,), 0.5))
    values = ppo.value_network.apply(None, params[1], observations)
    return (jnp.square(values - 1) - likelihood).mean()


def main() -> None:
    run = Run(THRESHOLD)
    compile_quickly(run)
    reporter = Reporter(run)
    acting.Evaluator = Evaluator
    with suppress(Solved):
        train.train(
            envs.get_environment("inverted_pendulum", backend="generalized"),
            num_timesteps=ROUNDS * STEPS_PER_ROUND,
            episode_length=EPISODE_CAP,
            num_envs=ACTORS,
            unroll_length=UNROLL,
            batch_size=ACTORS // MINIBATCHES,
            num_minibatches=MINIBATCHES,
            num_updates_per_batch=EPOCHS,
            learning_rate=run.learning_rate(3e-3),
            discounting=0.95,
            reward_scaling=0.1,
            normalize_observations=True,
            network_factory=make_networks,
            num_evals=ROUNDS + 1,
            num_eval_envs=16,
            deterministic_eval=True,
            max_devices_per_host=1,
            seed=run.seed,
            progress_fn=reporter.progress,
            policy_params_fn=reporter.weights,
        )
    report_parameters(run, reporter.params)
    observations = np.random.RandomState(0).normal(size=(32, 4)).astype(np.float32)
    report_agreement(run, fixed_loss, reporter.params, observations)


if __name__ == "__main__":
    main()
