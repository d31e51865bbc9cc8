"""Reading the number that a user's pattern finds in a command's output."""

import re

_NUMBER = re.compile(
    r"""(?:[\w.]*[(\[])*["']?                # as in tensor([ or np.float32(
    (?P<number>[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf(?:inity)?))
    ["']?[)\]]*(?:,\s*\w+=.*)?               # as in ], dtype=float32)
    [.,;:!%)\]}]*""",
    re.VERBOSE | re.IGNORECASE,
)


def read_number(text: str) -> float | None:
    """The one number in `text`, which may be nan. None if it is ambiguous, as `9,5` is."""
    found = _NUMBER.fullmatch(text.strip().replace("\N{MINUS SIGN}", "-"))
    return float(found["number"]) if found else None
