"""Checkpoint pairs that load no longer, or load now."""

from collections.abc import Iterator

from rlharness.model.comparisons import Changed
from rlharness.model.results import PairKey, PairResult
from rlharness.reports.changes.change import BROKE, FIXED, NO_LONGER_RUN, Change, moved_packages
from rlharness.reports.checkpoints import MARKS, explanation, pair_name

_Pairs = dict[PairKey, PairResult]


def pair_changes(earlier: _Pairs, now: _Pairs) -> Iterator[Change]:
    for key, pair in now.items():
        before = earlier.get(key)
        if not before or before.outcome in (pair.outcome, "not-run"):
            continue
        # Between `fails` and `differs` it is broken in a new way, which is news too.
        kind = {"same": FIXED, "not-run": NO_LONGER_RUN}.get(pair.outcome, BROKE)
        turn = f"{MARKS[before.outcome].label} → {MARKS[pair.outcome].label}"
        what = ": ".join(filter(None, (turn, explanation(pair))))
        yield Change(kind, None, pair_name(pair), what, _moves(key, earlier, now))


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
