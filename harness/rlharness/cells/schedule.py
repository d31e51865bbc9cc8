"""Running many cells at once, without overloading the cores."""

import tempfile
from collections import defaultdict
from collections.abc import Callable, Generator
from concurrent.futures import as_completed
from contextlib import suppress
from functools import partial
from pathlib import Path

from rlharness.cells.durations import expected_durations
from rlharness.cells.plan import Cell
from rlharness.cells.run import run_cell
from rlharness.cells.slots import Slots
from rlharness.errors import BadInput
from rlharness.processes.workers import Workers
from rlharness.results import CellResult
from rlharness.stacks.host import default_jobs


def run_cells(
    cells: list[Cell],
    out: Path,
    jobs: int | None = None,
    watch: Callable[[Cell, str], None] = lambda cell, status: None,
) -> Generator[CellResult, None, None]:
    """Each result as it comes. Closing the iterator, as Ctrl-C does, ends what still runs."""
    with tempfile.TemporaryDirectory(prefix="rlh-") as folder:
        slots = Slots(Path(folder), jobs or default_jobs())
        # One thread more than the cores builds the next stack while the last one trains.
        with Workers(slots.count + 1) as pool:
            running = [
                pool.submit(
                    run_cell, cell, out, slots=slots, progress=pool.watched(partial(watch, cell))
                )
                for cell in in_running_order(cells)
            ]
            for future in as_completed(running):
                yield future.result()


def in_running_order(cells: list[Cell]) -> list[Cell]:
    """Stack by stack, the longest first, so that the cores finish together.

    A stack's first cell goes one stack early: it builds and compiles for the others meanwhile.
    A cell that needs the whole machine drains it first, so those come together, at the end.
    """
    with suppress(BadInput):  # a damaged report is no reason not to run
        seconds = expected_durations(cells)
        cells = sorted(
            cells, key=lambda c: (-seconds.of_stack[c.stack_id], -seconds.of_cell[c.key])
        )
    by_stack = defaultdict(list)
    for cell in cells:
        by_stack[cell.smoke.cores == "all", cell.stack_id].append(cell)
    ordered: list[Cell] = []
    followers: list[Cell] = []
    for _, (first, *others) in sorted(by_stack.items(), key=lambda item: item[0][0]):
        ordered += [*followers, first] if first.smoke.cores == "all" else [first, *followers]
        followers = others
    return ordered + followers
