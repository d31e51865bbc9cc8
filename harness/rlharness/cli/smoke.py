import re
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from rlharness.cells.changes import reusable, touched_since
from rlharness.cells.plan import Cell, Selection, plan
from rlharness.cells.run import cells_of_shard, log_name, run_cells
from rlharness.cli.display import Display, describe, tally, was_exposed
from rlharness.cli.options import (
    PATH,
    json_option,
    matrix_option,
    offline_option,
    placement_options,
    selection_options,
)
from rlharness.execution.executors import open_executor
from rlharness.execution.job import Executor
from rlharness.knowledge.rulebook import load_matrix
from rlharness.model.cards import CAPABILITY, CARD_NAMES
from rlharness.model.results import CellResult, Results, Shard
from rlharness.model.targets import Placement
from rlharness.reports.recording import Recording
from rlharness.reports.text import counted
from rlharness.system.output import DEFAULT_OUT, REPORT_FILES, claim_output
from rlharness.system.stored import encode_results

_DRIFT_SHOWS_AS = ("build", "import", "crash", "hang", "no-updates")
_WHAT_NEXT = """\
If the versions may be at fault, these find some that work:
  rlharness solve -r requirements.txt -- COMMAND    the newest that go together
  rlharness revive PROJECT -- COMMAND               those of an old project's time"""


def _shard(_: click.Context, __: click.Parameter, text: str | None) -> Shard | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d{1,4})/(\d{1,4})", text.strip())
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter("give I/N with I from 1 to N, such as 1/3")
    return Shard(index=int(match[1]), count=int(match[2]))


def _cards(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> list[str]:
    named = {name.replace(" ", "").lower(): card for card, name in CARD_NAMES.items()}
    cards = [named.get(text.replace(" ", "").lower(), text.strip()) for text in texts]
    if not all(re.fullmatch(CAPABILITY, card) for card in cards):
        raise click.BadParameter(
            f"give a compute capability such as 8.6, or one of {', '.join(CARD_NAMES.values())}"
        )
    return cards


@click.command("smoke")
@selection_options
@click.option("--dry-run", is_flag=True, help="Check a CUDA lock as far as one can with no GPU.")
@click.option(
    "--card",
    "cards",
    multiple=True,
    callback=_cards,
    metavar="CARD",
    help="A card that the dry run must find code for, such as 7.0 or V100. May be repeated.",
)
@click.option("--shard", callback=_shard, metavar="I/N", help="This machine's part of the cells.")
@click.option("--since", metavar="REVISION", help="Only cells that differ from this git revision.")
@click.option("--changed", is_flag=True, help="Reuse results in --out that are as expected.")
@click.option("--resume", is_flag=True, help="Reuse every finished result in --out.")
@click.option("--out", type=PATH, default=DEFAULT_OUT, metavar="DIR", show_default=True)
@offline_option
@json_option
@matrix_option
@placement_options
def command(
    where: Placement,
    jobs: int | None,
    shard: Shard | None,
    since: str | None,
    changed: bool,
    resume: bool,
    out: Path,
    as_json: bool,
    matrix_path: Path | None,
    **chosen: Any,
) -> None:
    """Build stacks from their locks, train in them, and give a verdict."""
    cells = plan(load_matrix(matrix_path), Selection(**chosen))
    if since is not None:
        cells = touched_since(cells, since)
    if shard:
        cells = cells_of_shard(cells, shard)
    names = (*REPORT_FILES, *map(log_name, cells))
    with claim_output(out, names), open_executor(where, jobs) as executor:
        recording = Recording(cells, out, shard)
        results = _run_and_record(cells, recording, executor, changed=changed, resume=resume)
    if as_json:
        click.echo(encode_results(results), nl=False)
    sys.exit(results.exit_code)


def _run_and_record(
    cells: list[Cell], recording: Recording, executor: Executor, *, changed: bool, resume: bool
) -> Results:
    out = recording.out
    reused: list[CellResult] = []
    if changed or resume:
        reused, reasons = reusable(cells, out, failures_too=resume)
        for reason, count in Counter(reasons).items():
            click.echo(f"running {counted(count, 'cell')} again: {reason}", err=True)
    recording.add(*reused)
    waiting = {cell.run_key: cell for cell in cells}
    with Display() as display:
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
                display.warn_if_exposed(was_exposed(cell.smoke, result))
    recording.write_reports()
    click.echo(f"{tally(recording.results.cells)}; report: {out / 'index.html'}", err=True)
    if any(x.outcome == "fail" and x.reason in _DRIFT_SHOWS_AS for x in recording.results.cells):
        click.echo(_WHAT_NEXT, err=True)
    return recording.results
