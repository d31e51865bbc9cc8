"""Splitting a run between machines, each of which must work out the same split."""

from rlharness.cells.durations import expected_durations
from rlharness.cells.plan import Cell
from rlharness.results import Shard


def cells_of_shard(cells: list[Cell], shard: Shard) -> list[Cell]:
    """Whole stacks, the longest first, each to the shard with the least work so far."""
    work = expected_durations(cells).of_stack
    loads = [0.0] * shard.count
    ours = set()
    for stack in sorted(work, key=lambda stack: (-work[stack], stack)):
        lightest = loads.index(min(loads))
        loads[lightest] += work[stack]
        if lightest + 1 == shard.index:
            ours.add(stack)
    return [cell for cell in cells if cell.stack_id in ours]
