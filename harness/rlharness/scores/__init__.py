"""What the numbers of runs show: where curves part, and what a few seeds can tell."""
