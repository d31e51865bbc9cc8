"""The engine that tries versions, and the searches that are built on it."""
