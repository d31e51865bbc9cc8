"""Recommendations that name another stack than before, or none."""

from collections.abc import Iterator

from rlharness.reports.changes.change import RECOMMENDATION, Change, moved_packages
from rlharness.reports.newest import Answer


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
