"""A whole run as the command line does it: schedule, show, record and report."""

from collections import Counter
from contextlib import closing
from pathlib import Path

import click

from rlharness.cells.plan import Cell
from rlharness.cells.schedule import run_cells
from rlharness.cli.display import EXPOSED, Display, describe, was_exposed
from rlharness.execution.local import local_executor
from rlharness.model.results import CellResult, Results, Shard
from rlharness.reports.recording import Recording
from rlharness.system.output import DEFAULT_OUT, claim_output


def run_and_record(
    cells: list[Cell],
    out: Path | None = None,
    *,
    jobs: int | None = None,
    shard: Shard | None = None,
    changed: bool = False,
    resume: bool = False,
) -> Results:
    out = out or DEFAULT_OUT
    with claim_output(out):
        return _run(cells, Recording(cells, out, shard), jobs, changed, resume)


def _run(
    cells: list[Cell], recording: Recording, jobs: int | None, changed: bool, resume: bool
) -> Results:
    out = recording.out
    reused: list[CellResult] = []
    if changed or resume:
        from rlharness.cells.changes import reusable

        reused, reasons = reusable(cells, out, failures_too=resume)
        for reason, count in Counter(reasons).items():
            click.echo(
                f"running {count} {'cells' if count > 1 else 'cell'} again: {reason}", err=True
            )
    recording.add(*reused)
    waiting = {cell.run_key: cell for cell in cells}
    warned = False
    with Display() as display, local_executor(jobs) as executor:
        for result in reused:
            label = waiting.pop(result.run_key).label
            display.finish(label, describe(label, result, out))
        running = run_cells(
            list(waiting.values()), out, executor, lambda c, text: display.update(c.label, text)
        )
        with closing(running):
            for result in running:
                recording.add(result)
                cell = waiting[result.run_key]
                display.finish(cell.label, describe(cell.label, result, out))
                if not warned and (warned := was_exposed(cell.smoke, result)):
                    display.finish("", EXPOSED)
    recording.write_reports()
    counts = Counter(result.outcome for result in recording.results.cells)
    summary = ", ".join(f"{count} {outcome}" for outcome, count in counts.items())
    click.echo(f"{summary or 'no cells to run'}; report: {out / 'index.html'}", err=True)
    return recording.results
