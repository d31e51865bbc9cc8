"""Smokes on RLlib."""
