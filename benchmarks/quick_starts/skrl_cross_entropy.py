from typing import Any

import gymnasium
import torch
from skrl.agents.torch.cem import CEM
from skrl.envs.wrappers.torch import wrap_env
from skrl.memories.torch import RandomMemory
from skrl.models.torch import CategoricalMixin, Model
from skrl.trainers.torch import SequentialTrainer


class Policy(CategoricalMixin, Model):
    def __init__(self, env: Any) -> None:
        Model.__init__(self, env.observation_space, env.action_space, env.device)
        CategoricalMixin.__init__(self)
        self.net = torch.nn.Linear(self.num_observations, self.num_actions)

    def compute(self, inputs: Any, role: str) -> Any:
        return self.net(inputs["states"]), {}


env = wrap_env(gymnasium.make("CartPole-v1"))
agent = CEM(
    models={"policy": Policy(env)},
    memory=RandomMemory(memory_size=200, num_envs=1, device=env.device),
    cfg={"rollouts": 200},
    observation_space=env.observation_space,
    action_space=env.action_space,
    device=env.device,
)
SequentialTrainer(cfg={"timesteps": 410, "headless": True}, env=env, agents=agent).train()
