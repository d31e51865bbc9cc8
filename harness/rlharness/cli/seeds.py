import sys
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from rlharness.cells import seeds as tables
from rlharness.cells.plan import Cell, Selection, plan
from rlharness.cells.run import run_cells
from rlharness.cli import options
from rlharness.cli.display import Display, describe, was_exposed
from rlharness.cli.options import placement_options
from rlharness.execution.executors import open_executor
from rlharness.execution.job import Executor
from rlharness.knowledge.rulebook import load_matrix
from rlharness.model.errors import BadInput
from rlharness.model.numbers import REMEDY
from rlharness.model.results import Results, SeedTable
from rlharness.model.targets import Placement
from rlharness.reports import write_reports
from rlharness.reports.seeds import table_rate
from rlharness.system.output import DEFAULT_OUT, REPORT_FILES, claim_output, remove_output
from rlharness.system.stored import encode_results, read_results, write_results


@click.command("seeds")
@click.argument("names", nargs=-1, metavar="[AGENT|SMOKE]...")
@click.option("--stack", "stacks", multiple=True, metavar="ID", help="May be repeated.")
@options.device_option
@options.seed_option(default=10_000, show_default=True)
@click.option(
    "--seeds",
    type=click.IntRange(1, options.MOST_SEEDS_AT_ONCE),
    default=30,
    metavar="COUNT",
    show_default=True,
)
@click.option(
    "--controls",
    type=click.IntRange(0, options.MOST_SEEDS_AT_ONCE),
    metavar="COUNT",
    help="Runs with the control `frozen`. Default: as many as seeds.",
)
@options.jobs_option
@click.option(
    "--out", type=options.PATH, default=DEFAULT_OUT / "seeds", metavar="DIR", show_default=True
)
@options.offline_option
@options.json_option
@options.matrix_option
@placement_options
def command(
    where: Placement,
    seeds: int,
    controls: int | None,
    jobs: int | None,
    out: Path,
    as_json: bool,
    matrix_path: Path | None,
    **chosen: Any,
) -> None:
    """Measure how often a smoke passes, and whether it ever passes with its learning frozen.

    Each seed runs once, and a second call goes on where the first stopped. The exit code is 1 if
    a seed fails or a control does anything but fail to learn, or else 3 if one was not run,
    or if the seeds are copies of one run.
    """
    cells = [x for x in plan(load_matrix(matrix_path), Selection(**chosen)) if not x.expect]
    if not cells:
        raise BadInput(
            "nothing to run: these cells are expected to fail, so they have no pass rate"
        )
    counts = seeds, seeds if controls is None else controls
    with (
        claim_output(out, REPORT_FILES),
        open_executor(where, jobs) as executor,
        tempfile.TemporaryDirectory(prefix="rlh-") as compiled,
    ):
        path = out / "results.json"
        results = read_results(path) if path.exists() else Results(cells=[])
        ours = [(cell, tables.table_for(cell, results, out)) for cell in cells]
        # A cluster's nodes share no disk with this machine.
        waiting = [
            run if where.on_ray else tables.sharing_compilations(run, Path(compiled))
            for cell, table in ours
            for run in tables.missing_runs(cell, table, *counts)
        ]
        try:
            _fill(waiting, results, out, executor)
        finally:
            write_reports(results, out)
    _conclude(ours, counts, out, as_json)


def _fill(waiting: list[Cell], results: Results, out: Path, executor: Executor) -> None:
    by_key = {cell.run_key: cell for cell in waiting}
    with (
        Display() as display,
        closing(
            run_cells(waiting, out, executor, lambda c, text: display.update(c.label, text))
        ) as running,
    ):
        for result in running:
            cell = by_key[result.run_key]
            tables.add_run(results, result)
            write_results(results, out / "results.json")
            text = describe(cell.label, result, out)
            if tables.is_as_wanted(result, is_control=bool(cell.control)):
                if result.log:
                    remove_output(out / result.log)
                text = f"{'control':9} {cell.label}: did not learn" if cell.control else text
            display.finish(cell.label, text)
            display.warn_if_exposed(was_exposed(cell.smoke, result))


def _conclude(
    ours: list[tuple[Cell, SeedTable]], counts: tuple[int, int], out: Path, as_json: bool
) -> None:
    filled = [table for _, table in ours]
    if as_json:
        click.echo(encode_results(Results(cells=[], seed_tables=filled)), nl=False)
    else:
        click.echo("\n".join(map(_summary, filled)))
    copied = [table for table in filled if table_rate(table).copies]
    if copied:
        lines = map(_summary, copied) if as_json else []
        click.echo("\n".join([*lines, REMEDY]), err=True)
    click.echo(f"report: {out / 'index.html'}", err=True)
    if not all(map(tables.is_sound, filled)):
        sys.exit(1)
    sys.exit(3 if copied or any(tables.missing_runs(*pair, *counts) for pair in ours) else 0)


def _summary(table: SeedTable) -> str:
    rate = table_rate(table)
    passed = sum(tables.is_as_wanted(run, is_control=False) for run in rate.seeds)
    held = sum(tables.is_as_wanted(run, is_control=True) for run in rate.controls)
    if rate.copies:
        seeds = f"no pass rate: {rate.about_copies}; {passed} of {rate.total} passed"
    else:
        low, high = rate.interval
        seeds = f"{passed} of {rate.total} seeds passed (95% interval {low:.1%} to {high:.1%})"
    return (
        f"{table.stack} {table.smoke} {table.device}: {seeds}; "
        f"{held} of {len(rate.controls)} frozen controls failed to learn"
    )
