"""The five agents on JAX, Haiku, Optax and rlax alone, from jax 0.3.25 to the newest."""
