"""Short, real trainings. They run inside a stack, on Python 3.7 or newer."""
