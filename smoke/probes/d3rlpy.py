"""Train DQN on CartPole for a few updates online, then on what it saw, and save and load it."""

import importlib
import os
import sys
import tempfile

import d3rlpy
import numpy as np
import torch

torch.set_num_threads(1)
os.chdir(tempfile.mkdtemp())  # it writes its logs here
gym = importlib.import_module("gymnasium" if sys.argv[1] == "gymnasium" else "gym")
environment = gym.make("CartPole-v1")
IS_OLD = d3rlpy.__version__.startswith("1.")
STATE, ACTION = np.ones((1, 4), np.float32), np.zeros(1, int)

if IS_OLD:
    agent, restored = d3rlpy.algos.DQN(batch_size=8), d3rlpy.algos.DQN()
    memory = d3rlpy.online.buffers.ReplayBuffer(100, env=environment)
else:
    agent, restored = (d3rlpy.algos.DQNConfig(batch_size=8).create() for _ in range(2))
    memory = d3rlpy.dataset.create_fifo_replay_buffer(limit=100, env=environment)
agent.build_with_env(environment)
values = [agent.predict_value(STATE, ACTION)]
agent.fit_online(environment, memory, n_steps=60, n_steps_per_epoch=60)
values.append(agent.predict_value(STATE, ACTION))
agent.fit(memory.to_mdp_dataset() if IS_OLD else memory, n_steps=4, n_steps_per_epoch=4)
values.append(agent.predict_value(STATE, ACTION))
assert np.isfinite(values).all() and np.diff(values, axis=0).all()

agent.save_model("model.pt")
restored.build_with_env(environment)
restored.load_model("model.pt")
assert restored.predict_value(STATE, ACTION) == values[-1]
