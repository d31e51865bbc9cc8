"""Cells: planning, supervising and judging them."""
