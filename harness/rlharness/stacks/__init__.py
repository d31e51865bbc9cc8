"""Stacks: locking, building, caching and exporting them."""
