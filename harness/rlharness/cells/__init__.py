"""Choosing the cells of a matrix, and running them."""
