import sys
from pathlib import Path

import click

from rlharness.cli.options import PATH, load_atlas
from rlharness.model.errors import BadInput
from rlharness.reports import atlas_page, terminal, write_reports
from rlharness.reports.merge import merge, write_merged
from rlharness.system.files import replace_file
from rlharness.system.output import DEFAULT_OUT, claim_output


@click.command("report")
@click.argument("results", nargs=-1, required=True, type=PATH)
@click.option(
    "--against",
    metavar="RESULTS",
    type=PATH,
    help="An earlier run: show what broke, was fixed or got slower since.",
)
@click.option(
    "--out",
    metavar="DIR",
    type=PATH,
    default=DEFAULT_OUT,
    show_default=True,
    help="Where the merged results and the reports go.",
)
def command(results: tuple[Path, ...], against: Path | None, out: Path) -> None:
    """Merge results, and write the pages, Markdown, JUnit XML and badges.

    RESULTS are results files, or folders to search for results.json. The exit code is 1 if a cell
    is fail or fixed, or else 3 if a cell was not run or a shard is missing.
    """
    if out.exists() and not out.is_dir():
        raise BadInput(f"--out must be a folder, and {out} is a file")
    merged, atlas = merge(results), load_atlas(None)
    earlier = merge([against]).results if against else None  # first, since it may lie in `out`
    with claim_output(out):
        written = write_merged(merged, out)
        replace_file(out / atlas_page.FILE, atlas_page.render(atlas))
        report = write_reports(written, out, earlier)
    click.echo(f"{terminal.render(report)}\nReport: {out / 'index.html'}")
    sys.exit(written.exit_code)
