import gym

env = gym.make("Walker2d-v4")
env.reset(seed=42)
for _ in range(200):
    _, _, terminated, truncated, _ = env.step(env.action_space.sample())
    if terminated or truncated:
        env.reset()
