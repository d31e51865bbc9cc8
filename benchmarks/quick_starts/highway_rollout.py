import gymnasium
import highway_env  # noqa: F401

env = gymnasium.make("intersection-v0")
env.reset()
for _ in range(3):
    env.step(env.unwrapped.action_type.actions_indexes["IDLE"])
