"""Record two episodes of CartPole as a dataset, load it, and make its environment again."""

import os
import tempfile

os.environ["MINARI_DATASETS_PATH"] = tempfile.mkdtemp()

import gymnasium
import minari

NAME = "cartpole-probe-v0"

# Minari 0.4.3 renamed the collector, and gave it the method that saves.
collector = getattr(minari, "DataCollector", None) or minari.DataCollectorV0
environment = collector(gymnasium.make("CartPole-v1"))
steps = 0
for seed in range(2):
    environment.reset(seed=seed)
    steps += next(step for step in range(1, 30) if environment.step(0)[2])
if hasattr(collector, "create_dataset"):
    environment.create_dataset(dataset_id=NAME)
else:
    minari.create_dataset_from_collector_env(NAME, environment)

dataset = minari.load_dataset(NAME)
assert sum(episode.rewards.sum() for episode in dataset.iterate_episodes()) == steps
dataset.recover_environment().reset()
