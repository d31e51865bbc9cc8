"""Asking PyPI and conda-forge, and telling their faults from those of a package."""
