"""How checkpoint pairs differ from their earlier selves."""

from collections.abc import Iterator

from rlharness.model.results import PairKey, PairResult
from rlharness.reports.changes.change import (
    BROKE,
    FIXED,
    NO_LONGER_RUN,
    NOW_RUN,
    OTHER_FAILURE,
    OTHER_VERSIONS,
    STRONGER,
    WEAKER,
    Change,
    News,
    moved_packages,
)
from rlharness.reports.checkpoints import explanation, mark_of, pair_name, pair_subjects
from rlharness.scores.differences import Changed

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
