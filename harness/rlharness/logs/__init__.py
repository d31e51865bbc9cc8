"""From a program's output to the exceptions and numbers in it."""
