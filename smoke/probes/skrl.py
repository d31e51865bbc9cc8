"""Train DQN on CartPole for a few updates with skrl's PyTorch trainer, and save and load it."""

import importlib
import os
import sys
import tempfile
from importlib import metadata
from typing import Any

import torch
from skrl.agents.torch.dqn import DQN
from skrl.memories.torch import RandomMemory
from skrl.models.torch import DeterministicMixin, Model
from skrl.trainers.torch import SequentialTrainer

torch.set_num_threads(1)
os.chdir(tempfile.mkdtemp())  # it writes its logs here
SERIES = tuple(map(int, metadata.version("skrl").split(".")[:2]))
GYM = "gym" if sys.argv[1] == "gym" or SERIES < (0, 9) else "gymnasium"
wrappers = importlib.import_module(f"skrl.envs{'.wrappers' * (SERIES >= (1, 0))}.torch")
environment = wrappers.wrap_env(importlib.import_module(GYM).make("CartPole-v1"))
SPACES = {
    "observation_space": environment.observation_space,
    "action_space": environment.action_space,
    "device": "cpu",
}


class QNetwork(DeterministicMixin, Model):
    def __init__(self) -> None:
        Model.__init__(self, **SPACES)
        DeterministicMixin.__init__(self)
        self.layer = torch.nn.Linear(4, 2)

    def compute(self, inputs: Any, *_: Any, **__: Any) -> Any:
        if SERIES < (0, 9):
            return self.layer(inputs)
        return self.layer(inputs["observations" if SERIES >= (2, 0) else "states"]), {}


def make_agent(network: QNetwork) -> Any:
    return DQN(
        models={"q_network": network, "target_q_network": QNetwork()},
        memory=RandomMemory(memory_size=64, device="cpu"),
        cfg={"batch_size": 8, "learning_starts": 56},
        **SPACES,
    )


trained, restored = QNetwork(), QNetwork()
first, agent = trained.layer.weight.detach().clone(), make_agent(trained)
SequentialTrainer(cfg={"timesteps": 64, "headless": True}, env=environment, agents=agent).train()
assert not torch.equal(first, trained.layer.weight)

agent.save("agent.pt")
make_agent(restored).load("agent.pt")
assert torch.equal(trained.layer.weight, restored.layer.weight)
