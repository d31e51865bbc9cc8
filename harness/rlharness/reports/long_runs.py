"""The long trainings in plain text: their curves as rows of blocks."""

import math

from rlharness.model.results import CellResult
from rlharness.scores.curves import grid, value_at

ABOUT_LONG_RUNS = (
    "These train on a real task for up to an hour. The frozen control is the same training with "
    "its updates switched off, so it should not learn."
)
_BLOCKS = "▁▂▃▄▅▆▇█"


def returns(run: CellResult) -> str:
    ends = " → ".join(f"{x:.4g}" for x in (run.return_before, run.return_after) if x is not None)
    return ends + (f" (threshold {run.threshold:g})" if ends and run.threshold is not None else "")


def sparklines(runs: list[CellResult]) -> list[str]:
    """One for each run, all on the same scales. A run that ended early has a shorter one."""
    steps = grid(runs)
    rows = [
        [value_at(run, at) for at in steps if run.curve and at <= run.curve[-1][0]] for run in runs
    ]
    values = [value for row in rows for value in row if math.isfinite(value)]
    low, high = min(values, default=0), max(values, default=0)

    def block(value: float) -> str:
        height = (value - low) / (high - low or 1)
        return _BLOCKS[round(height * (len(_BLOCKS) - 1))] if math.isfinite(height) else " "

    return ["".join(map(block, row)) for row in rows]
