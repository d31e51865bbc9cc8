"""The runs of two sides, seed by seed: how each ended, what it scores, and whether it is a copy."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from rlharness.execution.judge import bound_fault
from rlharness.model.numbers import distinct, reads_seed, stays_at_limits
from rlharness.model.results import ENDED_BADLY, NO_NUMBER, CellResult
from rlharness.model.stacks import Metric, Smoke
from rlharness.scores import curves
from rlharness.scores.decision import Ending, Pairs, State


@dataclass(frozen=True)
class Side:
    name: str
    runs: Sequence[CellResult]
    endings: list[Ending | None]  # None if a run ended cleanly and gave no number

    def in_state(self, state: State | None) -> list[CellResult]:
        states = (ending.state if ending else None for ending in self.endings)
        return [run for run, its in zip(self.runs, states, strict=True) if its == state]

    @property
    def passed(self) -> int:
        return len(self.in_state(State.PASSED))

    @property
    def lost(self) -> list[CellResult]:
        return self.in_state(State.LOST)

    @property
    def silent(self) -> list[CellResult]:
        return self.in_state(None)

    @property
    def copies(self) -> int:
        return sum(ending.is_copy for ending in self.endings if ending)

    @property
    def scores(self) -> list[float]:
        """Without the copies."""
        return [x.score for x in self.endings if x and x.score is not None and not x.is_copy]


@dataclass(frozen=True)
class Runs:
    smoke: Smoke
    of_a: Sequence[CellResult]
    of_b: Sequence[CellResult]

    @cached_property
    def points(self) -> list[int]:
        return curves.grid([*self.of_a, *self.of_b])

    @cached_property
    def sides(self) -> tuple[Side, Side]:
        return self._side("A", self.of_a, self.of_b), self._side("B", self.of_b, self.of_a)

    @property
    def by_seed(self) -> list[tuple[CellResult, CellResult]]:
        return list(zip(self.of_a, self.of_b, strict=True))

    @property
    def pairs(self) -> Pairs:
        """The seeds of which it is known how both sides ended."""
        endings = zip(*(side.endings for side in self.sides), strict=True)
        return [(a, b) for a, b in endings if a and b]

    @property
    def could_have_differed(self) -> bool:
        """Whether the runs report anything but the limits of the task."""
        ends = {run.last_score for run in self.of_a if run.curve}
        runs = [*self.of_a, *self.of_b]
        return len(ends) > 2 or not all(map(stays_at_limits, runs))

    def _side(self, name: str, runs: Sequence[CellResult], others: Sequence[CellResult]) -> Side:
        whole = list(filter(curves.has_numbers, runs))
        # One command runs on both sides, so either may show that it asks for its seed.
        is_seeded = any(map(reads_seed, (*runs, *others)))
        own = distinct(whole, is_seeded=is_seeded, limits=_limits_shown_by(others))
        repeats = {run.seed for run in whole} - {run.seed for run in own}
        if self._are_two_constants:
            repeats = {run.seed for run in whole[1:]}
        return Side(name, runs, [self._ending(run, run.seed in repeats) for run in runs])

    @cached_property
    def _are_two_constants(self) -> bool:
        """Two round numbers that both pass, or both fail, are not the two ends of one task."""
        a, b = ({tuple(run.curve) for run in side} for side in (self.of_a, self.of_b))
        if len(a) != 1 or len(b) != 1 or a == b or not self.smoke.metric:
            return False
        ours, theirs = (self._ending(side[0], False) for side in (self.of_a, self.of_b))
        return bool(ours and theirs and ours.state == theirs.state)

    def _ending(self, run: CellResult, is_copy: bool) -> Ending | None:
        metric = self.smoke.metric
        # Results of earlier releases say `no-learning` of a command that printed no number.
        has_no_metric = metric and run.reason in ENDED_BADLY and run.return_after is None
        if run.reason == NO_NUMBER or has_no_metric:
            return None
        if run.reason and run.reason not in ENDED_BADLY:
            return Ending(State.LOST)
        score = curves.score(run, self.points, is_metric=metric is not None)
        if metric and score is not None:  # a recorded run may have been held to another bound
            state = State.MISSED if bound_fault(metric, score) else State.PASSED
            return Ending(state, score, _merit(metric, score), is_copy)
        return Ending(State.MISSED if run.reason else State.PASSED, score, score or 0.0, is_copy)


def _merit(metric: Metric, score: float) -> float:
    if metric.expected is not None:
        return -abs(score - metric.expected)
    if metric.at_least is None:
        return -score
    if metric.at_most is not None and score > metric.at_most:
        return metric.at_least - (score - metric.at_most)  # as bad as so far under the other bound
    return score


def _limits_shown_by(runs: Sequence[CellResult]) -> list[float]:
    """The lowest or highest score of runs that differ, if several of them stop at it."""
    whole = [run for run in runs if curves.has_numbers(run) and run.curve]
    counts = Counter(run.last_score for run in distinct(whole))
    return [x for x in (min(counts), max(counts)) if counts[x] > 1] if len(counts) > 1 else []
