import numpy as np
from dopamine.jax import networks
from dopamine.jax.agents.rainbow import rainbow_agent

agent = rainbow_agent.JaxRainbowAgent(
    num_actions=2,
    observation_shape=(4, 1),
    observation_dtype=np.float32,
    stack_size=1,
    network=networks.ClassicControlRainbowNetwork,
    min_replay_history=40,
)
random = np.random.default_rng(0)
agent.begin_episode(random.random((4, 1)))
for _ in range(60):
    agent.step(1.0, random.random((4, 1)))
agent.end_episode(0.0)
