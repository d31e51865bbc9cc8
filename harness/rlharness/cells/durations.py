"""How long cells will take, going by the last committed run."""

import statistics
from collections import defaultdict
from typing import NamedTuple

from rlharness.cells.plan import Cell
from rlharness.results import read_results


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
    """From the committed run alone: a machine's own runs would give it a split of its own."""
    if not cells or not (path := cells[0].matrix.folder / "reports" / "results.json").exists():
        return {}
    return {
        result.key[:3]: max(result.seconds.startup + result.seconds.train, 1.0)
        for result in read_results(path).cells
        if result.outcome != "not-run"
    }
