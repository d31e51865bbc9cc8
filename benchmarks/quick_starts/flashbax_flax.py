import chex
import flashbax
import flax.linen as nn
import jax
import jax.numpy as jnp

buffer = flashbax.make_flat_buffer(max_length=32, min_length=2, sample_batch_size=4)
key, step = jax.random.PRNGKey(0), {"seen": jnp.ones(3), "reward": jnp.array(1.0)}
state, add = buffer.init(step), jax.jit(buffer.add)
for _ in range(8):
    state = add(state, step)
batch, network = buffer.sample(state, key).experience.first, nn.Dense(2)
chex.assert_shape(network.apply(network.init(key, batch["seen"]), batch["seen"]), (4, 2))
