import d3rlpy
import gym
import numpy as np

random = np.random.default_rng(0)
dataset = d3rlpy.dataset.MDPDataset(
    observations=random.random((200, 3), np.float32),
    actions=random.random((200, 1), np.float32),
    rewards=random.random(200, np.float32),
    terminals=np.arange(200) % 20 == 19,
)
agent = d3rlpy.algos.CQLConfig(batch_size=8).create()
evaluators = {"environment": d3rlpy.metrics.EnvironmentEvaluator(gym.make("Pendulum-v1"), 1)}
agent.fit(dataset, n_steps=10, n_steps_per_epoch=10, evaluators=evaluators)
agent.save("cql.d3")
print(d3rlpy.load_learnable("cql.d3").predict(np.zeros((1, 3), np.float32)))
