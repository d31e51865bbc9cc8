"""The sequential test: after which numbers of seeds to look, and what a look may conclude.

`better` and `worse` may come at any look, and the looks share the error rate, so its bound holds
however they depend on each other. `equivalent` comes only at the last, since the seeds that are
still to come are those that would show a rare failure.
"""

import math
from collections.abc import Callable, Sequence
from enum import IntEnum
from statistics import fmean, median
from typing import Literal, NamedTuple

from rlharness.scores import statistics
from rlharness.scores.statistics import Sample, interquartile_mean

Verdict = Literal["identical", "close", "equivalent", "better", "worse", "inconclusive"]

ERROR_RATE = 0.05  # of a false `better` or `worse`, and that of a false `equivalent`
FIRST_LOOK = 5
USUAL_SEEDS = 20
MOST_SEEDS = 100
FAILING_SHARE = 0.2  # `equivalent` rules out that one side fails on so many more of its seeds
SEEDS_TO_SEE_FAILURES = math.ceil(math.log(ERROR_RATE, 1 - FAILING_SHARE))
_FIRST_SHARE, _MIDDLE_SHARE = 0.16, 0.1  # of the error rate; the last look has the rest
# The most of a look's share for each test. The scores get only what the failures cannot use.
_SHARE_FOR_FAILURES, _SHARE_FOR_SCORES = 0.85, 0.65
_COLLAPSE = 6  # median absolute deviations, which is four standard deviations of normal scores
_Z = 2.15  # more than a one-sided 5% needs, since counts of failures are far from normal
_DIRECTIONS: tuple[tuple[Verdict, int], ...] = (("worse", -1), ("better", 1))


class State(IntEnum):
    """How a run ended, from worst to best."""

    LOST = 0  # it crashed, hung or diverged
    MISSED = 1  # its bound
    PASSED = 2


class Ending(NamedTuple):
    state: State
    score: float | None = None
    merit: float = 0.0  # the score on a scale where higher is better
    is_copy: bool = False


class Margin(NamedTuple):
    size: float
    is_stated: bool = False  # by the user, for whom a smaller difference is of no interest


class Change(NamedTuple):
    verdict: Verdict
    is_in_failures: bool  # and not in the scores


Pairs = Sequence[tuple[Ending, Ending]]


def looks(most_seeds: int) -> list[int]:
    """The seeds double, and the last look is at the budget."""
    doubling = (FIRST_LOOK << n for n in range(most_seeds.bit_length()))
    return [*(count for count in doubling if count * 1.5 <= most_seeds), most_seeds]


def levels(count: int, error_rate: float) -> list[float]:
    """What each of `count` looks may spend on each of `better` and `worse`."""
    early = [_FIRST_SHARE, *(_MIDDLE_SHARE / (count - 2) for _ in range(count - 2))][: count - 1]
    return [share * error_rate / 2 for share in (*early, 1 - sum(early))]


def scored(pairs: Pairs) -> Pairs:
    """The seeds on which both sides have a score of their own."""
    return [pair for pair in pairs if all(x.score is not None and not x.is_copy for x in pair)]


def scores_of(pairs: Pairs) -> tuple[list[float], list[float]]:
    complete = scored(pairs)
    return [a.score or 0.0 for a, _ in complete], [b.score or 0.0 for _, b in complete]


def find_change(pairs: Pairs, margin: Margin, level: float) -> Change | None:
    """Whether B survives and passes more or less often than A; and if not, how it scores."""
    has_copies = any(x.is_copy for pair in pairs for x in pair)
    if has_copies:  # a copy's pass is no news, but a crash can strike any process
        states = [(min(a.state, State.MISSED), min(b.state, State.MISSED)) for a, b in pairs]
    else:
        states = [(a.state, b.state) for a, b in pairs]
    falls, rises = sum(b < a for a, b in states), sum(b > a for a, b in states)
    if len(pairs) <= FIRST_LOOK:
        return None if has_copies else _change_in_few(pairs, margin, level, rises - falls)
    chances = [statistics.p_value_of_few(n, falls + rises) for n in range(falls + rises + 1)]
    spent = max((x for x in chances if x <= level * _SHARE_FOR_FAILURES), default=0)
    if chances[min(falls, rises)] <= spent:
        return Change("worse" if falls > rises else "better", is_in_failures=True)
    changes = [b.merit - a.merit for a, b in scored(pairs)]
    left = min(level - spent, level * _SHARE_FOR_SCORES)
    for verdict, sign in _DIRECTIONS:
        is_real = statistics.p_value_of_drop([-sign * x for x in changes]) <= left
        if is_real and _matters(pairs, margin, sign):
            return Change(verdict, is_in_failures=False)
    return None


def _change_in_few(pairs: Pairs, margin: Margin, level: float, net_rises: int) -> Change | None:
    """Five pairs can never satisfy a paired test, so these runs are ranked all together."""
    order = sorted({(x.state, x.merit) for pair in pairs for x in pair})
    a, b = ([order.index((pair[n].state, pair[n].merit)) for pair in pairs] for n in (0, 1))
    for verdict, sign in _DIRECTIONS:
        low, high = (b, a) if verdict == "worse" else (a, b)
        if statistics.p_value_of_lower(low, high) <= level:
            is_in_failures = 2 * sign * net_rises > len(pairs)
            if is_in_failures or _matters(pairs, margin, sign):
                return Change(verdict, is_in_failures)
    return None


def _matters(pairs: Pairs, margin: Margin, sign: int) -> bool:
    """Pairs can show a change that is real and tiny. A margin that we chose may be wide beside
    the noise, though, and must not hide a drop."""
    if len(complete := scored(pairs)) < 2:
        return False
    a, b = ([pair[n].merit for pair in complete] for n in (0, 1))
    noise = min(statistics.deviation(a), statistics.deviation(b))
    least = margin.size if margin.is_stated else min(margin.size, noise / 2)
    return any(sign * (mean(b) - mean(a)) > least for mean in (fmean, interquartile_mean))


def fail_alike(pairs: Pairs, margin: Margin) -> bool:
    """Whether the seeds rule out that one side is lost, fails or collapses much more often."""
    merits = [x.merit for pair in scored(pairs) for x in pair]
    middle = median(merits)
    floor = middle - max(3 * margin.size, _COLLAPSE * median(abs(x - middle) for x in merits))
    kinds: list[Callable[[Ending], bool]] = [
        lambda x: x.state == State.LOST,
        lambda x: x.state != State.PASSED,
        lambda x: x.score is None or x.merit < floor,
    ]
    return all(_as_often([(fails(a), fails(b)) for a, b in pairs]) for fails in kinds)


def _as_often(failures: Sequence[tuple[bool, bool]]) -> bool:
    """By Bonett and Price's interval for the difference of two paired rates."""
    only_a, only_b = failures.count((True, False)), failures.count((False, True))
    if only_a == only_b == 0:
        return True
    count = len(failures) + 2
    gap, unlike = abs(only_a - only_b) / count, (only_a + only_b + 2) / count
    return gap + _Z * math.sqrt((unlike - gap**2) / count) < FAILING_SHARE


def score_alike(a: Sample, b: Sample, margin: Margin) -> bool:
    """Two one-sided t tests of the mean, which sees the tails that the interquartile mean cuts
    off. The interval that is shown must bear them out."""
    changes = [y - x for x, y in zip(a, b, strict=True)]
    ends = (
        *statistics.mean_interval(changes, 1 - 2 * ERROR_RATE),
        *statistics.difference_interval(a, b),
    )
    return max(map(abs, ends)) <= margin.size
