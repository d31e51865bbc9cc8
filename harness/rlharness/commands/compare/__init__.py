"""Whether two stacks give the same numbers, or at least the same performance."""
