import gymnasium
import gymnasium_robotics  # noqa: F401

env = gymnasium.make(max(x for x in gymnasium.registry if x.startswith("FetchPickAndPlace-")))
env.reset(seed=42)
for _ in range(50):
    seen, reward, _, _, info = env.step(env.action_space.sample())
assert reward == env.unwrapped.compute_reward(seen["achieved_goal"], seen["desired_goal"], info)
