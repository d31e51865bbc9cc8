"""Which stacks load which others' checkpoints, and then act the same."""
