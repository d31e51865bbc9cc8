import gymnasium

for name in ("Ant-v4", "InvertedDoublePendulum-v4"):
    env = gymnasium.make(name)
    env.reset(seed=42)
    for _ in range(200):
        _, _, terminated, truncated, _ = env.step(env.action_space.sample())
        if terminated or truncated:
            env.reset()
    env.close()
