"""The lines of a log that is text, however large it is."""

import io
import json
from collections.abc import Iterator

from rlharness.logs.metrics.points import LARGEST_RECORD, LogFile, Unreadable
from rlharness.system.files import MIB


def lines_of(log: LogFile) -> Iterator[str]:
    """Each ends with a newline, except a last one that may be half written."""
    with log.path.open("rb") as raw:
        encoding = json.detect_encoding(raw.read(4))
        raw.seek(0)
        with io.TextIOWrapper(raw, encoding, "as-on-windows") as text:
            if log.start:
                # From one character earlier, so that just a line that began there is dropped.
                width = 2 if "16" in encoding else 1
                text.seek(max(log.start - log.start % width - width, 0))
                text.readline(LARGEST_RECORD)
            while line := text.readline(LARGEST_RECORD):
                if len(line) == LARGEST_RECORD:
                    raise Unreadable(f"a line is over the limit of {LARGEST_RECORD // MIB} MiB")
                if line.endswith("\n") or log.is_finished:
                    yield line


def place(log: LogFile, number: int) -> str:
    return f"line {number:,}" + " of what this run added" * bool(log.start)
