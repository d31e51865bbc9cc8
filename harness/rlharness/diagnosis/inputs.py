"""Reads what the user hands to `rlharness doctor`."""

import sys
from pathlib import Path

from rlharness.diagnosis.installation import Installation
from rlharness.diagnosis.listings import read_listing
from rlharness.model.errors import BadInput
from rlharness.system.files import MIB, decode, read_text

STANDARD_INPUT = Path("-")
LOG_LIMIT = 64 * MIB
LIST_LIMIT = 4 * MIB


def read_inputs(
    log: Path | None, packages: Path | None, python: Path | None
) -> tuple[str, Installation]:
    if packages and python:
        raise BadInput("give --packages or --python, not both")
    if log == packages == STANDARD_INPUT:
        raise BadInput("only one input can be `-`; a list within the log is found by itself")
    installation = Installation({})
    if packages:
        installation = read_listing(_read(packages, LIST_LIMIT), _name(packages))
    if python:
        from rlharness.environments.existing import inspect_interpreter

        interpreter = inspect_interpreter(python)
        installation = Installation(interpreter.packages, interpreter.version)
    text = _read(log, LOG_LIMIT) if log else ""
    if log and not text.strip() and not (packages or python):
        raise BadInput(f"{_name(log)} is empty; errors go to standard error, so add `2>&1`")
    return text, installation


def _read(path: Path, limit: int) -> str:
    if path != STANDARD_INPUT:
        return read_text(path, limit)
    if len(data := sys.stdin.buffer.read(limit + 1)) > limit:
        raise BadInput(f"standard input is larger than the limit of {limit // MIB} MiB")
    return decode(data)


def _name(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)
