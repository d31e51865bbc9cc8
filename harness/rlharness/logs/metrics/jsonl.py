"""Logs with one JSON object on each line, such as RLlib's result.json."""

import json
from collections.abc import Iterator

from rlharness.logs.metrics.points import (
    LogFile,
    Picker,
    Point,
    Unreadable,
    Wanted,
    flattened,
    numeric_names,
)
from rlharness.logs.metrics.text import lines_of, place


def points(log: LogFile, wanted: Wanted) -> Iterator[Point]:
    picker = Picker(wanted)
    for number, record in _records(log):
        try:
            if point := picker.point(record):
                yield point
        except Unreadable as error:
            raise Unreadable(f"{place(log, number)}: {error}") from error


def names(log: LogFile) -> Iterator[str]:
    for _, record in _records(log):
        yield from numeric_names(record)


def _records(log: LogFile) -> Iterator[tuple[int, dict[str, object]]]:
    """Titles and comments are passed over. Only the last object may be cut short."""
    broken = None
    for number, line in enumerate(lines_of(log), 1):
        is_whole = line.endswith(("}\n", "},\n"))
        if not (line := line.strip().lstrip("\ufeff")):
            continue
        if broken:
            raise broken
        if number == 1 and (line == "[" or line.startswith("[{")):
            raise Unreadable("it is one JSON array, and not one object on each line")
        if line.startswith("{"):
            try:
                yield number, flattened(json.loads(line))  # unlike msgspec, it takes Python's NaN
            except (ValueError, RecursionError) as error:
                broken = Unreadable(f"{place(log, number)} is not one JSON object: {line[:60]!r}")
                if is_whole:
                    raise broken from error
