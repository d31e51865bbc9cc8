"""How often `bisect` blames the wrong candidate, and at what cost, on simulated faults.

Run it as `python -m benchmarks.bisections [SEARCHES]`. The searches are the real ones, and only
the runs are drawn at random.
"""

import random
import sys
from collections import Counter
from collections.abc import Callable
from statistics import median
from typing import NamedTuple

from rlharness.commands.bisect.boundary import find_boundary
from rlharness.commands.bisect.criteria import error_rate, meets_bound
from rlharness.commands.bisect.subsets import find_causes
from rlharness.commands.bisect.trials import (
    Batches,
    Limits,
    SingleRuns,
    T,
    Trials,
    Unconfirmed,
    Verdict,
    WrongEnds,
)

RELEASES, CHANGES, SEEDS = 25, 16, 20


class Fault(NamedTuple):
    """How often a run is bad with the change and without it, or how far its score moves."""

    rate: float = 1
    background: float = 0
    by_seed: bool = False  # the same seeds fail in every candidate
    shift: float | None = None  # the scores lie so many deviations above the bound, and then below


class Tally(NamedTuple):
    right: int
    wrong: int
    unanswered: int
    runs: float  # the median


class _World:
    def __init__(self, fault: Fault, seed: int) -> None:
        self.fault, self.runs, self.rng = fault, 0, random.Random(seed)
        self.has_change = fault.rate != fault.background
        self._luck: dict[int, float] = {}

    def trials(self, ends: tuple[T, T], has_fault: Callable[[T], bool]) -> Trials[T]:
        if self.fault.shift is None:
            return SingleRuns(lambda one, run: self._run(has_fault(one), run), ends, Limits())
        return Batches(
            lambda one, _: self._batch(has_fault(one)), ends, Limits(), error_rate=error_rate(SEEDS)
        )

    def _run(self, has_fault: bool, seed: int) -> Verdict:
        self.runs += 1
        luck = self.rng.random()
        if self.fault.by_seed:
            luck = self._luck.setdefault(seed, luck)
        return "bad" if luck < (self.fault.rate if has_fault else self.fault.background) else "good"

    def _batch(self, has_fault: bool) -> Verdict:
        def score(_: int) -> float:
            self.runs += 1
            return self.rng.gauss((self.fault.shift or 0) * (-1 if has_fault else 1), 1)

        meets = meets_bound(score, 0, SEEDS)
        return "unclear" if meets is None else "good" if meets else "bad"


def among_releases(world: _World) -> bool:
    turn = world.rng.randrange(1, RELEASES)
    found = find_boundary(range(RELEASES), world.trials((0, RELEASES - 1), turn.__le__))
    return world.has_change and found.good < turn <= found.bad


def between_stacks(world: _World) -> bool:
    culprit, ends = world.rng.randrange(CHANGES), (frozenset[int](), frozenset(range(CHANGES)))
    trials = world.trials(ends, lambda made: culprit in made)
    causes = find_causes(CHANGES, trials, lambda made: made).causes
    is_right = all(culprit in one.blamed and one.decisive <= {culprit} for one in causes)
    return world.has_change and is_right


def simulate(search: Callable[[_World], bool], fault: Fault, searches: int) -> Tally:
    answers, runs = Counter[bool | None](), []
    for seed in range(searches):
        world = _World(fault, seed)
        try:
            answers[search(world)] += 1
        except (WrongEnds, Unconfirmed):
            answers[None] += 1
        runs.append(world.runs)
    return Tally(answers[True], answers[False], answers[None], median(runs))


FAULTS = {
    **{f"{rate:.0%} of runs": Fault(rate) for rate in (1, 0.8, 0.5, 0.2, 0.1, 0.05)},
    "20% of seeds, always the same": Fault(0.2, by_seed=True),
    "from 10% of runs to all": Fault(1, 0.1),
    "from 10% of runs to 50%": Fault(0.5, 0.1),
    "30% of runs, with no change": Fault(0.3, 0.3),
    **{f"a score {shift} deviations from its bound": Fault(shift=shift) for shift in (2, 1, 0.5)},
}

if __name__ == "__main__":
    for search in (among_releases, between_stacks):
        for name, fault in FAULTS.items():
            tally = simulate(search, fault, int(sys.argv[1]) if sys.argv[1:] else 1000)
            print(f"{search.__name__:16}{name:42}{tally}", flush=True)
