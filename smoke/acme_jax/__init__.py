"""Smokes on the JAX agents of dm-acme."""
