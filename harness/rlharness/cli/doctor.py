import gc
import sys
from pathlib import Path

import click

from rlharness.cli.options import PATH, json_option, matrix_option
from rlharness.diagnosis import answer, inputs
from rlharness.model.errors import BadInput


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
        log = inputs.STANDARD_INPUT
    gc.disable()  # the index is many small objects that all stay: sweeping them only costs time
    try:
        found = answer.consult(*inputs.read_inputs(log, packages, python), matrix_path)
    finally:
        gc.enable()
    click.echo(answer.as_json(found) if as_json else answer.as_text(found, has_log=bool(log)))
