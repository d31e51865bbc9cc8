"""Probes that also record numbers, so that two releases can be compared."""
