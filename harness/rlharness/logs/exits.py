"""What a program said as it gave up with no traceback."""

import re

_LAST_LINES = 12
_ERROR = re.compile(r"^(?!\[rlharness\]).*\b(?:error|fatal)\b", re.IGNORECASE)
# As argparse, absl, click, tyro and Hydra refuse their arguments.
_USAGE = re.compile(
    r": error: (?:unrecognized arguments|the following arguments are required|argument |ambiguous)"
    r"|Flags parsing error|Error: (?:No such (?:option|command)|Missing (?:option|argument))"
    r"|Error: Invalid value for|Unrecognized (?:options|arguments):|Could not override '"
)


def _last_lines(log: str) -> list[str]:
    lines = (line.strip(" \t│") for line in log[-8000:].splitlines())
    return [line[:300] for line in lines if line][-_LAST_LINES:]


def usage_error(log: str) -> str | None:
    """The line in which it refused its own command line."""
    return next(filter(_USAGE.search, reversed(_last_lines(log))), None)


def last_error_line(log: str) -> str | None:
    return next(filter(_ERROR.search, reversed(_last_lines(log))), None)
