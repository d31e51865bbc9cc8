"""Train PPO on CartPole and SAC on Pendulum for a few updates, and save and load each."""

import tempfile
from typing import Any

import torch
from stable_baselines3 import PPO, SAC

torch.set_num_threads(1)


def weights(model: Any) -> Any:
    return torch.nn.utils.parameters_to_vector(model.policy.parameters()).detach().cpu()


for model in (
    PPO("MlpPolicy", "CartPole-v1", n_steps=64, n_epochs=1, batch_size=32, seed=0),
    SAC("MlpPolicy", "Pendulum-v1", learning_starts=60, buffer_size=64, batch_size=8, seed=0),
):
    before = weights(model)
    model.learn(64)
    assert torch.isfinite(weights(model)).all() and not torch.equal(before, weights(model))
    with tempfile.TemporaryDirectory() as folder:
        model.save(f"{folder}/model")
        loaded = type(model).load(f"{folder}/model")
    assert torch.equal(weights(model), weights(loaded))
    loaded.predict(model.get_env().reset())
