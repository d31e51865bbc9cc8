"""matrix.toml: its shape, how it is read, and how stacks inherit."""
