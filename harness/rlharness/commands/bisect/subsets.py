"""The search among numbered changes: with none of them it is good, and with all it is bad.

This is delta debugging (Zeller and Hildebrandt 2002), by removal alone.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Generic, NamedTuple

from rlharness.commands.bisect.trials import T, Trials, Unconfirmed, Verdict, WrongEnds

Subset = frozenset[int]

_MOST_TRIED_IN_PAIRS = 6


class Cause(NamedTuple):
    """A set of changes that is bad, and from which no change can be taken."""

    changes: Subset
    decisive: Subset  # without one of these it is good; without another it cannot be judged

    @property
    def blamed(self) -> Subset:
        return self.decisive or self.changes

    @property
    def good_sets(self) -> list[Subset]:
        """Those that show what is to blame."""
        return [self.changes - {n} for n in sorted(self.decisive)] or [frozenset()]


class Causes(NamedTuple):
    causes: list[Cause]  # each is bad without the others
    rest: Verdict  # with every change but the blamed ones


@dataclass(frozen=True)
class _Sets(Generic[T]):
    """Trials, asked about sets of changes."""

    trials: Trials[T]
    candidate: Callable[[Subset], T]

    def verdict(self, subset: Subset) -> Verdict:
        return self.trials.verdict(self.candidate(subset))

    def confirm(self, bad: Subset, good: Subset) -> bool:
        return self.trials.confirm(self.candidate(bad), self.candidate(good))


def find_causes(count: int, trials: Trials[T], candidate: Callable[[Subset], T]) -> Causes:
    """Find the changes that matter. A cause is confirmed against each good set beside it.

    One culprit that always strikes takes at most 2 ceil(log2 count) + 14 probes, if all can be
    judged.
    """
    rest = everything = frozenset(range(count))
    sets, causes = _Sets(trials, candidate), list[Cause]()
    while True:
        trials.require_ends()
        if (verdict := sets.verdict(rest)) == "bad":
            kept = _shrink(rest, sets)
            decisive = (n for n in sorted(kept) if sets.verdict(kept - {n}) == "good")
            cause = Cause(kept, frozenset(decisive))
            if all(sets.confirm(kept, good) for good in cause.good_sets):
                causes.append(cause)
                rest -= cause.blamed
        elif not causes:
            raise WrongEnds(sets.verdict(frozenset()), sets.verdict(everything))
        else:
            try:
                if verdict != "good" or sets.confirm(causes[-1].changes, rest):
                    return Causes(causes, verdict)
            except Unconfirmed:
                return Causes(causes, "unclear")
            if sets.verdict(causes[-1].changes) != "bad":
                rest |= causes.pop().blamed


def _shrink(kept: Subset, sets: _Sets[T]) -> Subset:
    """Take away halves, then quarters and so on, for as long as what remains is bad."""
    parts = [sorted(kept)]
    while any(len(part) > 1 for part in parts):
        halves = [half for part in parts for half in _halves(part)]
        parts = []
        for half in halves:
            if sets.verdict(kept.difference(half)) == "bad":
                kept = kept.difference(half)
            else:
                parts.append(half)
    # One that could not go before may have been needed only by another, which has gone since.
    while fewer := next((x for x in _smaller(kept, sets) if sets.verdict(x) == "bad"), None):
        kept = fewer
    return kept


def _halves(part: list[int]) -> list[list[int]]:
    return [half for half in (part[len(part) // 2 :], part[: len(part) // 2]) if half]


def _smaller(kept: Subset, sets: _Sets[T]) -> Iterator[Subset]:
    yield from (kept - {n} for n in sorted(kept))
    # Changes that need each other can only go together.
    stuck = [n for n in sorted(kept) if sets.verdict(kept - {n}) != "good"]
    if stuck:
        yield kept.difference(stuck)
    if len(stuck) <= _MOST_TRIED_IN_PAIRS:
        yield from (kept.difference(pair) for pair in combinations(stuck, 2))
