"""Running many cells at once: in which order, and on which of several machines."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Generator
from concurrent.futures import as_completed
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rlharness.cells.plan import Cell
from rlharness.cells.run import run_cell
from rlharness.execution.job import Executor
from rlharness.model.errors import BadInput
from rlharness.model.results import CellResult, Shard
from rlharness.process.workers import Workers
from rlharness.system.stored import read_results


def run_cells(
    cells: list[Cell],
    out: Path,
    executor: Executor,
    watch: Callable[[Cell, str], None] = lambda cell, status: None,
) -> Generator[CellResult, None, None]:
    """Run cells and yield each result. Closing the iterator, as Ctrl-C does, ends the rest."""
    with Workers(executor.capacity) as pool:
        run = partial(run_cell, out=out, executor=executor)
        running = [
            pool.submit(run, cell, progress=pool.watched(partial(watch, cell)))
            for cell in in_running_order(cells)
        ]
        for future in as_completed(running):
            yield future.result()


def in_running_order(cells: list[Cell]) -> list[Cell]:
    """Stack by stack, the longest first, so that the cores finish together.

    A stack's first cell goes one stack early: it builds and compiles for the others meanwhile.
    A cell that needs the whole machine drains it first, so those come together, at the end.
    """
    seconds = expected_durations(cells)
    cells = sorted(cells, key=lambda c: (-seconds.of_stack[c.stack_id], -seconds.of_cell[c.key]))
    by_stack = defaultdict(list)
    for cell in cells:
        by_stack[cell.smoke.cores == "all", cell.stack_id].append(cell)
    ordered: list[Cell] = []
    followers: list[Cell] = []
    for _, (first, *others) in sorted(by_stack.items(), key=lambda item: item[0][0]):
        ordered += [*followers, first] if first.smoke.cores == "all" else [first, *followers]
        followers = others
    return ordered + followers


class Durations(NamedTuple):
    of_cell: dict[tuple[object, ...], float]  # by its key
    of_stack: dict[str, float]


def expected_durations(cells: list[Cell]) -> Durations:
    last = _last_durations(cells)
    usual = statistics.median(last.values()) if last else 1.0
    expected = Durations({}, defaultdict(float))
    for cell in cells:
        expected.of_cell[cell.key] = seconds = last.get(cell.key[:3], usual)
        expected.of_stack[cell.stack_id] += seconds
    return expected


def _last_durations(cells: list[Cell]) -> dict[tuple[str, ...], float]:
    """Seconds for each cell, from the committed run alone, so that all shards agree."""
    with suppress(BadInput):  # it may be absent, damaged, or a file of the project's own
        committed = read_results(cells[0].matrix.folder / "reports/results.json") if cells else None
        return {
            result.key[:3]: max(result.seconds.startup + result.seconds.train, 1.0)
            for result in (committed.cells if committed else ())
            if result.outcome != "not-run"
        }
    return {}


def cells_of_shard(cells: list[Cell], shard: Shard) -> list[Cell]:
    """A shard's cells. Whole stacks go, the longest first, to the shard with the least work."""
    work = expected_durations(cells).of_stack
    loads = [0.0] * shard.count
    ours = set()
    for stack in sorted(work, key=lambda stack: (-work[stack], stack)):
        lightest = loads.index(min(loads))
        loads[lightest] += work[stack]
        if lightest + 1 == shard.index:
            ours.add(stack)
    return [cell for cell in cells if cell.stack_id in ours]
