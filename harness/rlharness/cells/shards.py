"""Splitting a run between machines, each of which must work out the same split."""

import statistics
from collections import defaultdict

from rlharness.cells.plan import Cell
from rlharness.results import Shard, read_results


def cells_of_shard(cells: list[Cell], shard: Shard) -> list[Cell]:
    """Whole stacks, the longest first, each to the shard with the least work so far."""
    durations = _last_durations(cells)
    usual = statistics.median(durations.values()) if durations else 1.0
    work: dict[str, float] = defaultdict(float)
    for cell in cells:
        work[cell.stack_id] += durations.get(cell.key[:3], usual)
    loads = [0.0] * shard.count
    ours = set()
    for stack in sorted(work, key=lambda stack: (-work[stack], stack)):
        lightest = loads.index(min(loads))
        loads[lightest] += work[stack]
        if lightest + 1 == shard.index:
            ours.add(stack)
    return [cell for cell in cells if cell.stack_id in ours]


def _last_durations(cells: list[Cell]) -> dict[tuple[str, ...], float]:
    """From the committed run alone: a machine's own runs would give it a split of its own."""
    if not cells or not (path := cells[0].matrix.folder / "reports" / "results.json").exists():
        return {}
    return {
        result.key[:3]: max(result.seconds.startup + result.seconds.train, 1.0)
        for result in read_results(path).cells
        if result.outcome != "not-run"
    }
