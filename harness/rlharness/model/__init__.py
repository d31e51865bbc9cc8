"""Targets, stacks, locks, results, rules and errors, as data. Nothing here does I/O."""
