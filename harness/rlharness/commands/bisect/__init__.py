"""Finding the release, or the day, at which a smoke or a command stops or starts working."""
