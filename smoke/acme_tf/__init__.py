"""Smokes on the TensorFlow agents of dm-acme."""
