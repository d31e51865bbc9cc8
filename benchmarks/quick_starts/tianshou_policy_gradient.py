import gymnasium
import tianshou
import torch
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.utils.net.common import Net
from tianshou.utils.net.discrete import Actor

env = gymnasium.make("CartPole-v1")
actor = Actor(Net(env.observation_space.shape, hidden_sizes=[32]), env.action_space.n)
policy = tianshou.policy.PGPolicy(
    **{"model" if tianshou.__version__ < "1" else "actor": actor},
    optim=torch.optim.Adam(actor.parameters()),
    dist_fn=torch.distributions.Categorical,
    action_space=env.action_space,
    action_scaling=False,
)
envs = [DummyVectorEnv([lambda: gymnasium.make("CartPole-v1")] * 2) for _ in range(2)]
result = tianshou.trainer.OnpolicyTrainer(
    policy=policy,
    train_collector=Collector(policy, envs[0], VectorReplayBuffer(1000, 2)),
    test_collector=Collector(policy, envs[1]),
    max_epoch=1,
    step_per_epoch=200,
    step_per_collect=100,
    repeat_per_collect=1,
    episode_per_test=2,
    batch_size=50,
).run()
print(result)
