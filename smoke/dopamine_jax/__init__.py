"""Smokes on Dopamine's JAX agents."""
