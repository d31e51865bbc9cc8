import gc
import sys
from pathlib import Path

import click
import msgspec

from rlharness.cli.doctor_report import as_text, build_report
from rlharness.cli.options import PATH, json_option, matrix_option
from rlharness.diagnosis.installation import Installation
from rlharness.matrix.read import load_matrix
from rlharness.model.errors import BadInput
from rlharness.system.files import MIB, decode, read_text

STANDARD_INPUT = Path("-")
LOG_LIMIT = 64 * MIB
LIST_LIMIT = 4 * MIB


@click.command("doctor")
@click.option("--log", type=PATH, metavar="FILE|-", help="A log, or a whole pasted issue.")
@click.option("--packages", type=PATH, metavar="FILE|-", help="A list from pip, uv or conda.")
@click.option("--python", type=PATH, metavar="PATH", help="An interpreter, or its environment.")
@json_option
@matrix_option
def command(
    log: Path | None,
    packages: Path | None,
    python: Path | None,
    as_json: bool,
    matrix_path: Path | None,
) -> None:
    """Name the packages that clash, and the pin that fixes it.

    With no option, a log is read from standard input.
    """
    if not (log or packages or python):
        if sys.stdin.isatty():
            raise BadInput("give --log, --packages or --python, or pipe a log in")
        log = STANDARD_INPUT
    if packages and python:
        raise BadInput("give --packages or --python, not both")
    if log == packages == STANDARD_INPUT:
        raise BadInput("only one input can be `-`; a package list inside the log is found anyway")
    gc.disable()  # the index is many small objects that all stay: sweeping them only costs time
    try:
        installation = _read_installation(packages, python)
        text = _read(log, LOG_LIMIT) if log else ""
        if log and not text.strip() and not (packages or python):
            raise BadInput(f"{_name(log)} is empty; errors go to standard error, so add `2>&1`")
        project = matrix_path.parent if matrix_path else Path.cwd()
        report = build_report(text, installation, load_matrix(matrix_path), project)
    finally:
        gc.enable()
    if as_json:
        click.echo(msgspec.json.format(msgspec.json.encode(report)).decode())
    else:
        click.echo(as_text(report, has_log=bool(log)))


def _read_installation(packages: Path | None, python: Path | None) -> Installation:
    if packages:
        return Installation.from_listing(_read(packages, LIST_LIMIT), _name(packages))
    if python:
        from rlharness.environments.existing import inspect_interpreter

        interpreter = inspect_interpreter(python)
        return Installation(interpreter.packages, interpreter.version)
    return Installation({})


def _read(path: Path, limit: int) -> str:
    if path != STANDARD_INPUT:
        return read_text(path, limit)
    if len(data := sys.stdin.buffer.read(limit + 1)) > limit:
        raise BadInput(f"standard input is larger than the limit of {limit // MIB} MiB")
    return decode(data)


def _name(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)
