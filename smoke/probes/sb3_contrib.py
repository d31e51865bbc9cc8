"""Train QR-DQN and recurrent PPO on CartPole for a few updates, and save and load each."""

import tempfile

import sb3_contrib
import torch

torch.set_num_threads(1)
SMALL = {"n_steps": 32, "batch_size": 32, "n_epochs": 1, "policy_kwargs": {"lstm_hidden_size": 4}}

for model in (
    sb3_contrib.QRDQN("MlpPolicy", "CartPole-v1", learning_starts=16, buffer_size=32, seed=0),
    sb3_contrib.RecurrentPPO("MlpLstmPolicy", "CartPole-v1", seed=0, **SMALL),
):
    first = [weight.detach().clone() for weight in model.policy.parameters()]
    model.learn(32)
    assert not all(map(torch.equal, first, model.policy.parameters()))
    with tempfile.TemporaryDirectory() as folder:
        model.save(f"{folder}/model")
        restored = type(model).load(f"{folder}/model")
    assert all(map(torch.equal, restored.policy.parameters(), model.policy.parameters()))
