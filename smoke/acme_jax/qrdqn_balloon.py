"""Acme's QR-DQN on the Balloon Learning Environment, until it keeps near its station."""

from __future__ import annotations

import dataclasses
import itertools

from acme.agents.jax import dqn

from smoke.acme_jax.qrdqn import train_locally
from smoke.acme_tasks import Task
from smoke.balloon import FLIGHT_STEPS, Flights
from smoke.events import Run

# The winds decide most of a flight's return, so every evaluation flies the same ones.
EVALUATION_FLIGHTS = range(16)
FLIGHTS_PER_SEED = 1000


def training_flights(seed: int) -> Flights:
    """Short ones, to meet many winds, and none that is evaluated."""
    first = (seed + 1) * FLIGHTS_PER_SEED % 2**30 + len(EVALUATION_FLIGHTS)
    return Flights(itertools.count(first), FLIGHT_STEPS // 4, pays_progress=True)


def evaluation_flights(_seed: int) -> Flights:
    return Flights(itertools.cycle(EVALUATION_FLIGHTS), FLIGHT_STEPS)


# Random play scores about 160, and a flight that never left its station would score 960.
TASK = Task(
    training_flights,
    rounds=2,
    steps_per_round=4000,
    episodes=len(EVALUATION_FLIGHTS),
    threshold=240,
)


def main() -> None:
    run = Run(TASK.threshold)
    config = dqn.DQNConfig(
        epsilon=0.25,
        learning_rate=run.learning_rate(1e-3),
        discount=0.8,  # for both steps together, since Acme's QrDqn leaves out the last discount
        n_step=2,
        target_update_period=100,
        batch_size=64,
        num_sgd_steps_per_step=4,
        samples_per_insert=64,
        min_replay_size=600,
        prefetch_size=1,
    )
    train_locally(run, config, TASK, dataclasses.replace(TASK, make=evaluation_flights))


if __name__ == "__main__":
    main()
