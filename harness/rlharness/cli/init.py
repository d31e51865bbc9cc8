from functools import partial
from pathlib import Path

import click

from rlharness.cli.display import Display
from rlharness.cli.options import SECONDS
from rlharness.commands.init.starter import Request, write_starter
from rlharness.reports.text import printable


@click.command("init")
@click.argument("command", nargs=-1, metavar="[-- COMMAND...]")
@click.option(
    "--versions", type=click.IntRange(1, 20), metavar="N", help="How many sets of versions to test."
)
@click.option(
    "--for",
    "seconds",
    type=SECONDS,
    default=30,
    metavar="SECONDS",
    help="Of the run whose logs show the metric. Default: 30.",
)
@click.option("--no-run", is_flag=True, help="Do not run the training, or download anything.")
@click.option("--github", is_flag=True, help="Also write a workflow for GitHub Actions.")
def command(
    command: tuple[str, ...], versions: int | None, seconds: float, no_run: bool, github: bool
) -> None:
    """Write a matrix.toml and a noxfile.py for the project in this folder.

    COMMAND is a short run of your training. Without it, the script is guessed.
    """
    request = Request(command, versions, 0 if no_run else seconds)
    with Display() as display:
        files, findings = write_starter(Path(), request, partial(display.update, "a short run"))
    if github:
        from rlharness.commands.init.workflow import write_workflow

        files |= write_workflow(Path())
    for name, written in files.items():
        click.echo(f"wrote {name}" if written else f"kept {name}, which exists")
    for finding in findings:
        click.echo(printable(finding))
    click.echo(
        "check the command in matrix.toml, then run: rlharness lock && rlharness smoke --all"
    )
