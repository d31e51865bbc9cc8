"""`rlharness freeze`: from an environment that exists to a stack and its lock. See run.py."""
