import gymnasium
import minari

env = minari.DataCollector(gymnasium.make("Pendulum-v1"))
for _ in range(3):
    env.reset(seed=123)
    while not any(env.step(env.action_space.sample())[2:4]):
        pass
env.create_dataset(dataset_id="pendulum-random-v0", algorithm_name="random", author="nobody")
print(minari.load_dataset("pendulum-random-v0").sample_episodes(n_episodes=2))
