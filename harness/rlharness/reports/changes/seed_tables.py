"""How a seed table differs from its earlier self."""

from collections.abc import Iterator
from statistics import median

from rlharness.model.results import SeedRun, SeedTable
from rlharness.reports.changes.change import (
    CONTROL_PASSES,
    HIGHER_RATE,
    LOWER_RATE,
    OTHER_CONTROLS,
    OTHER_NUMBERS,
    OTHER_SEEDS,
    OTHER_SETTINGS,
    STRONGER,
    WEAKER,
    News,
)
from rlharness.reports.numbers import told_apart
from rlharness.reports.seeds import PassRate, table_rate
from rlharness.reports.text import counted


def table_news(old: SeedTable, new: SeedTable) -> Iterator[News]:
    before, after = table_rate(old), table_rate(new)
    yield from _other_rate(before, after)
    if _verdicts(old.controls) != _verdicts(new.controls):
        kind = CONTROL_PASSES if after.controls_passed > before.controls_passed else OTHER_CONTROLS
        yield kind, f"controls that passed: {before.control_count} → {after.control_count}"
    yield from _other_returns("seed", old.seeds, new.seeds)
    yield from _other_returns("control", old.controls, new.controls)
    was, goal = old.threshold, new.threshold
    if was is not None and goal is not None and goal != was:
        yield WEAKER if goal < was else STRONGER, f"threshold {' → '.join(told_apart(was, goal))}"
    if old.fingerprint != new.fingerprint:
        yield OTHER_SETTINGS, "its lock, its entry in the matrix or its files changed"


def _verdicts(runs: list[SeedRun]) -> dict[int, tuple[str, str | None]]:
    return {run.seed: (run.outcome, run.reason) for run in runs}


def _other_rate(before: PassRate, after: PassRate) -> Iterator[News]:
    what = f"{before.count} → {after.count} passed"
    if rise := after.passed * before.total - before.passed * after.total:
        (low, high), (their_low, their_high) = before.interval, after.interval
        overlap = "overlap" if low <= their_high and their_low <= high else "do not overlap"
        what += f"; the 95% intervals {overlap}" * bool(before.range and after.range)
        yield HIGHER_RATE if rise > 0 else LOWER_RATE, what
    elif before.failing != after.failing:
        yield (
            OTHER_SEEDS,
            f"{what}; failing: {before.failing or 'none'} → {after.failing or 'none'}",
        )
    elif before.count != after.count:
        yield OTHER_SEEDS, what
    elif {run.seed for run in before.seeds} != {run.seed for run in after.seeds}:
        yield OTHER_SEEDS, f"{what}, on other seeds"


def _other_returns(noun: str, old: list[SeedRun], new: list[SeedRun]) -> Iterator[News]:
    """Seed for seed where they share some, and otherwise as wholes."""
    before, after = ({x.seed: (x.return_before, x.return_after) for x in y} for y in (old, new))
    shared = before.keys() & after.keys()
    moved = sum(repr(before[seed]) != repr(after[seed]) for seed in shared)
    ends = [[end for _, end in runs.values() if end is not None] for runs in (before, after)]
    words = [f"{moved:,} of {counted(len(shared), noun)} gave other returns"] * bool(shared)
    if all(ends):
        medians = " → ".join(told_apart(*(float(median(values)) for values in ends)))
        ranges = " → ".join(f"{min(values):.5g} to {max(values):.5g}" for values in ends)
        words.append(f"the {noun}s' median end went {medians}, and their range {ranges}")
    if moved or (all(ends) and not shared and sorted(ends[0]) != sorted(ends[1])):
        yield OTHER_NUMBERS, "; ".join(words)
