"""What the smokes of Stable-Baselines3's PPO (Schulman et al. 2017) share."""

from __future__ import annotations

from typing import Any

from smoke.events import Run


def train_one_round(run: Run, agent: Any) -> None:
    agent.learn(agent.n_envs * agent.n_steps, log_interval=None, reset_num_timesteps=False)
    logged = agent.logger.name_to_value
    batches = agent.n_envs * agent.n_steps // agent.batch_size  # in each epoch, which it counts
    run.steps(agent.num_timesteps)
    run.updates(
        logged["train/n_updates"] * batches,
        logged["train/policy_gradient_loss"] + logged["train/value_loss"],
    )


def fixed_loss(policy: Any, states: Any, actions: Any) -> Any:
    values, log_probabilities, _ = policy.evaluate_actions(states, actions)
    return (values**2).mean() - log_probabilities.mean()
