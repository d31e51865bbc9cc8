"""Fingerprints: which release changed a task, the random numbers or a default."""
