"""Speed, as ratios to peers that are timed in the same run. Run them on a quiet machine."""
