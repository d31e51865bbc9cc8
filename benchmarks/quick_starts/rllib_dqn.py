import ray
from ray.rllib.algorithms.dqn import DQNConfig

ray.init(num_cpus=1, include_dashboard=False, _node_ip_address="127.0.0.1")
config = DQNConfig().environment("CartPole-v1").framework("torch")
config = config.training(num_steps_sampled_before_learning_starts=32)
algorithm = config.reporting(min_sample_timesteps_per_iteration=64).build()
print(algorithm.train()["num_env_steps_trained"])
algorithm.save()
