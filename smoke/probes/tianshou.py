"""Train DQN on CartPole for a few updates with Tianshou's trainer, and save and load it."""

import importlib
import io
from typing import Any

import tianshou
import torch
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.utils.net.common import Net

torch.set_num_threads(1)
SERIES = tuple(map(int, tianshou.__version__.split(".")[:2]))
gym = importlib.import_module("gymnasium" if SERIES >= (0, 5) else "gym")


def environments() -> Any:
    return DummyVectorEnv([lambda: gym.make("CartPole-v1")] * 2)


network = Net(state_shape=4, action_shape=2, hidden_sizes=[8])
spaces = {"action_space": gym.make("CartPole-v1").action_space} if SERIES >= (1, 0) else {}
if SERIES >= (2, 0):
    from tianshou.algorithm.modelfree.dqn import DQN, DiscreteQLearningPolicy
    from tianshou.algorithm.optim import AdamOptimizerFactory

    policy = DiscreteQLearningPolicy(model=network, **spaces)
    agent = DQN(policy=policy, optim=AdamOptimizerFactory())
else:
    optimizer = torch.optim.Adam(network.parameters())
    agent = tianshou.policy.DQNPolicy(model=network, optim=optimizer, **spaces)

first = [weight.detach().clone() for weight in network.parameters()]
training = Collector(agent, environments(), VectorReplayBuffer(100, 2), exploration_noise=True)
common = {"test_collector": Collector(agent, environments()), "batch_size": 8}
if SERIES >= (2, 0):
    lengths = {"max_epochs": 1, "epoch_num_steps": 32, "collection_step_num_env_steps": 16}
    agent.run_training(
        tianshou.trainer.OffPolicyTrainerParams(
            training_collector=training, test_step_num_episodes=2, **lengths, **common
        )
    )
else:
    lengths = {"max_epoch": 1, "step_per_epoch": 32, "step_per_collect": 16}
    tianshou.trainer.OffpolicyTrainer(
        policy=agent, train_collector=training, episode_per_test=2, **lengths, **common
    ).run()
assert not all(map(torch.equal, first, network.parameters()))

trained, saved = [weight.detach().clone() for weight in network.parameters()], io.BytesIO()
torch.save(agent.state_dict(), saved)
torch.nn.init.zeros_(next(network.parameters()))
agent.load_state_dict(torch.load(io.BytesIO(saved.getvalue())))
assert all(map(torch.equal, trained, network.parameters()))
