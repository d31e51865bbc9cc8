import jax
from brax import envs
from brax.training.agents.ppo import networks

env, key = envs.get_environment("reacher", backend="spring"), jax.random.PRNGKey(0)
state, step = jax.jit(env.reset)(key), jax.jit(env.step)
network = networks.make_ppo_networks(state.obs.shape[-1], env.action_size)
policy = networks.make_inference_fn(network)((None, network.policy_network.init(key)))
for _ in range(5):
    state = step(state, policy(state.obs, key)[0])
print(state.reward)
