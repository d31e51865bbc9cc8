"""How seed tables, checkpoint pairs and recommendations differ from their earlier selves."""

from collections.abc import Iterator
from statistics import median

from rlharness.model.results import PairKey, PairResult, SeedRun, SeedTable
from rlharness.reports.changes.change import (
    BROKE,
    CONTROL_PASSES,
    FIXED,
    HIGHER_RATE,
    LOWER_RATE,
    NO_LONGER_RUN,
    NOW_RUN,
    OTHER_CONTROLS,
    OTHER_FAILURE,
    OTHER_NUMBERS,
    OTHER_SEEDS,
    OTHER_SETTINGS,
    OTHER_VERSIONS,
    RECOMMENDATION,
    STRONGER,
    WEAKER,
    Change,
    News,
    moved_packages,
)
from rlharness.reports.checkpoints import explanation, mark_of, pair_name, pair_subjects
from rlharness.reports.newest import Answer
from rlharness.reports.numbers import told_apart
from rlharness.reports.seeds import PassRate, table_rate
from rlharness.reports.text import counted
from rlharness.scores.curves import Changed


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


_Pairs = dict[PairKey, PairResult]


def pair_changes(earlier: _Pairs, now: _Pairs) -> Iterator[Change]:
    for key, pair in now.items():
        if before := earlier.get(key):
            moves = _moves(key, earlier, now)
            versions = (OTHER_VERSIONS, f"{mark_of(pair).label} in both runs") if moves else None
            if news := _news(before, pair) or versions:
                yield Change(news[0], None, pair_name(pair), news[1], moves, pair_subjects(pair))


def _news(old: PairResult, new: PairResult) -> News | None:
    turn = f"{mark_of(old).label} → {mark_of(new).label}"
    if old.outcome != new.outcome:
        # Between `fails` and `differs` it is broken in a new way, which is news too.
        kind = {"same": FIXED, "not-run": NO_LONGER_RUN}.get(new.outcome, BROKE)
        what = ": ".join(filter(None, (turn, explanation(new))))
        return NOW_RUN if old.outcome == "not-run" else kind, what
    if new.outcome == "same" and old.outputs != new.outputs:
        kind = WEAKER if new.outputs < old.outputs else STRONGER
        return kind, f"outputs compared: {old.outputs:,} → {new.outputs:,}"
    if new.outcome != "not-run" and explanation(old) != explanation(new):
        return OTHER_FAILURE, f"{explanation(old)} → {explanation(new)}"
    return None


def _moves(key: PairKey, earlier: _Pairs, now: _Pairs) -> list[Changed] | None:
    """A stack's versions are kept with its own pair."""
    sides = {"loader's ": key.loader, "saver's ": key.saver}
    moves = []
    for whose, stack in ({"": key.saver} if key.saver == key.loader else sides).items():
        old, new = (run.get(key._replace(saver=stack, loader=stack)) for run in (earlier, now))
        if not (old and new) or (moved := moved_packages(old, new)) is None:
            return None
        moves += [Changed(whose + move.name, move.a, move.b) for move in moved]
    return moves


def answer_changes(earlier: list[Answer], now: list[Answer]) -> Iterator[Change]:
    """For each agent and target that the earlier run tried."""
    current = _by_place(now)
    for key, before in _by_place(earlier).items():
        after = current.get(key)
        old, new = before.best, after.best if after else None
        was, stack = old.stack if old else None, new.stack if new else None
        if was == stack or not any(cell.was_run for cell in before.cells):
            continue
        instead = stack or f"none ({after.why_none if after else 'not run'})"
        name = f"{before.title} on {before.framework_title}" if before.framework else before.title
        moves = moved_packages(old.deciding, new.deciding) if old and new else None
        what = f"{was or 'none'} → {instead}"
        name, about = f"{name} ({before.cells[0].target})", [x.subject for x in (old, new) if x]
        yield Change(RECOMMENDATION, new, name, what, moves, about, names_packages=bool(moves))


def _by_place(answers: list[Answer]) -> dict[tuple[str, str, str], Answer]:
    return {
        (answer.subject, answer.framework, place): there
        for answer in answers
        for place, there in answer.by_place.items()
    }
