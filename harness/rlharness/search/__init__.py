"""Searches over the function that runs a cell: `bisect` and `revive`."""
