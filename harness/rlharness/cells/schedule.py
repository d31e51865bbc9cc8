"""Running many cells at once, without overloading the cores."""

import tempfile
import threading
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from rlharness.cells.hardware import usable_cores
from rlharness.cells.plan import Cell
from rlharness.cells.run import run_cell
from rlharness.cells.slots import Slots
from rlharness.results import CellResult


class _Abandoned(BaseException):
    """Unwinds a worker, which ends its processes on the way."""


def run_cells(
    cells: list[Cell],
    out: Path,
    jobs: int | None = None,
    watch: Callable[[Cell, str], None] = lambda cell, status: None,
) -> Generator[CellResult, None, None]:
    """Each result as it comes. Closing the iterator, as Ctrl-C does, ends what still runs."""
    abandoned = threading.Event()

    def run(cell: Cell) -> CellResult:
        def progress(status: str) -> None:
            if abandoned.is_set():
                raise _Abandoned
            watch(cell, status)

        return run_cell(cell, out, slots=slots, progress=progress)

    with tempfile.TemporaryDirectory(prefix="rlh-") as folder:
        slots = Slots(Path(folder), jobs or usable_cores())
        # One thread more than the cores builds the next stack while the last one trains.
        pool = ThreadPoolExecutor(slots.count + 1)
        try:
            # A cell that needs the whole machine drains it first, so those come together.
            ordered = sorted(cells, key=lambda cell: cell.smoke.cores == "all")
            for future in as_completed([pool.submit(run, cell) for cell in ordered]):
                yield future.result()
        finally:
            abandoned.set()
            pool.shutdown(cancel_futures=True)
