import sys
from pathlib import Path

import click

from rlharness.reports.publish import publish
from rlharness.system.output import DEFAULT_OUT


@click.command("report")
@click.argument("results", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--against",
    metavar="RESULTS",
    type=click.Path(path_type=Path),
    help="An earlier run: show what broke, was fixed or got slower since.",
)
@click.option(
    "--out",
    metavar="DIR",
    type=click.Path(path_type=Path),
    default=DEFAULT_OUT,
    show_default=True,
    help="Where the merged results and the reports go.",
)
def command(results: tuple[Path, ...], against: Path | None, out: Path) -> None:
    """Merge results, and write the page, Markdown, JUnit XML and badges.

    RESULTS are results files, or folders to search for results.json. The exit code is 1 if a cell
    is fail or fixed, or else 3 if a cell was not run or a shard is missing.
    """
    published = publish(results, against, out)
    click.echo(published.summary)
    sys.exit(published.exit_code)
