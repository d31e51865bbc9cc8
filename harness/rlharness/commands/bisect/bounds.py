"""Whether the scores of some seeds lie above a bound, and how many seeds it takes to tell."""

from collections.abc import Callable
from math import ceil, comb, log2

from rlharness.scores.decision import ERROR_RATE, FIRST_LOOK, looks
from rlharness.scores.statistics import bootstrap_interval

_ENOUGH_TO_RESAMPLE = 4 * FIRST_LOOK


def meets_bound(score: Callable[[int], float], bound: float, most_seeds: int) -> bool | None:
    """Whether the typical score is at least `bound`. None if `most_seeds` cannot tell.

    `score` runs a seed, by its number from 0. The looks share the error rate, as in `compare`.
    """
    level = ERROR_RATE / len(looks(most_seeds))
    fewest = min(ceil(-log2(level)), most_seeds)  # below it, not even agreement is a proof
    scores: list[float] = []
    for count in looks(most_seeds):
        scores += map(score, range(len(scores), max(count, fewest)))
        above = sum(one >= bound for one in scores)
        minority = min(above, len(scores) - above)
        if minority == 0 or _sign_test(minority, len(scores)) <= level:
            return above > minority
    if most_seeds >= _ENOUGH_TO_RESAMPLE:  # this sees how far the scores lie from the bound, too
        low, high = bootstrap_interval(scores, 1 - level)
        if low >= bound or high < bound:
            return low >= bound
    return None


def error_rate(most_seeds: int) -> float:
    """The most that the chance of a wrong side can be. A few seeds may all agree by chance."""
    return max(ERROR_RATE, 0.5**most_seeds)


def _sign_test(minority: int, count: int) -> float:
    """The chance of so few on one side, if the bound were the median."""
    return sum(comb(count, n) for n in range(minority + 1)) / (1 << count)
