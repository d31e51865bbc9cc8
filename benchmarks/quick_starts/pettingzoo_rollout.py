import supersuit
from pettingzoo.mpe import simple_spread_v3

env = supersuit.frame_stack_v1(supersuit.pad_observations_v0(simple_spread_v3.env()), 2)
env.reset(seed=42)
for agent in env.agent_iter():
    _, _, terminated, truncated, _ = env.last()
    env.step(None if terminated or truncated else env.action_space(agent).sample())
