"""What is known to clash. `base.Knowledge` is the way in; the other modules read its data."""
