"""From a stack to its lock, for any target."""
