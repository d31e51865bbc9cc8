"""Cells as pytest tests, spread over the workers of pytest-xdist."""
