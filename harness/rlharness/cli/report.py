import sys
from pathlib import Path

import click
import msgspec

from rlharness.cli.options import PATH, json_option, load_atlas, matrix_option
from rlharness.commands.atlas import page as atlas_page
from rlharness.commands.atlas import timelines
from rlharness.knowledge.base import Knowledge
from rlharness.knowledge.rulebook import load_matrix
from rlharness.model.errors import HarnessError
from rlharness.model.results import CellResult, Results
from rlharness.reports import document, terminal, write_reports
from rlharness.reports.merge import merge, write_merged
from rlharness.reports.planned import planned_runs
from rlharness.system.output import DEFAULT_OUT, REPORT_FILES, claim_output, write_output
from rlharness.system.privacy import without_credentials


@click.command("report")
@click.argument("results", nargs=-1, required=True, type=PATH)
@click.option(
    "--against",
    metavar="RESULTS",
    type=PATH,
    help="An earlier run: show what changed since.",
)
@click.option(
    "--out",
    metavar="DIR",
    type=PATH,
    default=DEFAULT_OUT,
    show_default=True,
    help="Where the merged results and the reports go.",
)
@json_option
@matrix_option
def command(
    results: tuple[Path, ...],
    against: Path | None,
    out: Path,
    as_json: bool,
    matrix_path: Path | None,
) -> None:
    """Merge results, and write the pages, Markdown, JUnit XML and badges.

    RESULTS are results files, or folders to search for results.json. The exit code is 1 if a run
    is fail or fixed, or a control did anything but fail to learn. Otherwise it is 3 if a cell was
    not run or a shard is missing. The matrix's cells that the results do not hold are shown as not
    run, and do not change the exit code.
    """
    merged, atlas = merge(results), load_atlas(matrix_path)
    knowledge = Knowledge(project=atlas.folder.parent)
    earlier = merge([against]).results if against else None  # first, since it may lie in `out`
    planned = _planned(matrix_path, merged.results)
    with claim_output(out, (*REPORT_FILES, atlas_page.FILE, timelines.PAGE, timelines.TABLE)):
        written = write_merged(merged, out)
        write_output(out / timelines.TABLE, timelines.render_table(knowledge.fingerprints))
        write_output(out / timelines.PAGE, timelines.render_timelines(knowledge.fingerprints, out))
        write_output(out / atlas_page.FILE, atlas_page.render(atlas, out))
        report = write_reports(written, out, earlier, planned, knowledge.changes_between)
    if as_json:
        click.echo(msgspec.json.encode(document.as_data(report, merged.left_out)))
    else:
        click.echo(f"{terminal.render(report, merged.left_out)}\nReport: {out / 'index.html'}")
    sys.exit(report.exit_code)


def _planned(matrix_path: Path | None, results: Results) -> list[CellResult]:
    """A report needs no matrix, so a broken one that nobody named does not stop it."""
    try:
        return planned_runs(load_matrix(matrix_path), results)
    except HarnessError as error:
        if matrix_path:
            raise
        why = without_credentials(str(error))
        click.echo(f"warning: the cells that were never run are not shown: {why}", err=True)
        return []
