"""Finding a lock in which an old project's command works again."""
