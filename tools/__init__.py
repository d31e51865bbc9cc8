"""The maintainers' scripts. They are not in the wheel."""
