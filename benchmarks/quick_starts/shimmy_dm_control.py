import gymnasium
import shimmy  # noqa: F401

env = gymnasium.make("dm_control/acrobot-swingup-v0")
env.reset(seed=42)
for _ in range(100):
    env.step(env.action_space.sample())
