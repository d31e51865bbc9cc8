"""How long work tells its caller what it is doing."""

from collections.abc import Callable

# Called several times a second. Raising from it abandons the work and ends its processes.
Progress = Callable[[str], None]


def silent(_: str) -> None:
    """For callers with nothing to show."""
