"""Statistics for a few seeds. The score is the interquartile mean, after Agarwal et al. 2021, "Deep
Reinforcement Learning at the Edge of the Statistical Precipice". The tests are exact."""

import math
import random
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import combinations
from statistics import fmean

RESAMPLES = 2000
Sample = Sequence[float]


def interquartile_mean(values: Sample) -> float:
    cut = len(values) // 4
    return fmean(sorted(values)[cut : len(values) - cut])


def deviation(values: Sample) -> float:
    mean = fmean(values)
    return math.hypot(*(x - mean for x in values)) / math.sqrt(len(values) - 1)


def interval(values: Sample, confidence: float = 0.95) -> tuple[float, float]:
    """Tukey and McLaughlin's interval of the interquartile mean, for two values or more. With few
    seeds a bootstrap's is much too narrow."""
    return _around(interquartile_mean(values), _winsorized(values), confidence)


def difference_interval(a: Sample, b: Sample, confidence: float = 0.95) -> tuple[float, float]:
    """Yuen's interval of B's less A's, where each seed gave one score to both."""
    changes = [y - x for x, y in zip(_winsorized(a), _winsorized(b), strict=True)]
    return _around(interquartile_mean(b) - interquartile_mean(a), changes, confidence)


def mean_interval(values: Sample, confidence: float) -> tuple[float, float]:
    half = t_quantile(confidence, len(values) - 1) * deviation(values) / math.sqrt(len(values))
    return fmean(values) - half, fmean(values) + half


def _winsorized(values: Sample) -> list[float]:
    ordered, cut = sorted(values), len(values) // 4
    return [min(max(x, ordered[cut]), ordered[-1 - cut]) for x in values]


def _around(centre: float, winsorized: Sample, confidence: float) -> tuple[float, float]:
    count = len(winsorized)
    kept = count - 2 * (count // 4)
    error = deviation(winsorized) * math.sqrt((count - 1) / (kept * (kept - 1)))
    half = t_quantile(confidence, kept - 1) * error
    return centre - half, centre + half


@cache
def t_quantile(confidence: float, freedom: int) -> float:
    """Student's t lies within this of zero with that chance."""

    def chance(angle: float) -> float:  # with t = sqrt(freedom) * tan(angle), by integrating cos^n
        area, whole = (angle, math.pi / 2) if freedom % 2 else (math.sin(angle), 1.0)
        for power in range(3 - freedom % 2, freedom, 2):
            area = (math.cos(angle) ** (power - 1) * math.sin(angle) + (power - 1) * area) / power
            whole *= (power - 1) / power
        return area / whole

    low, high = 0.0, math.pi / 2
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if chance(middle) < confidence else (low, middle)
    return math.sqrt(freedom) * math.tan(high)


def bootstrap_interval(values: Sample, confidence: float = 0.95) -> tuple[float, float]:
    """The percentile interval of the interquartile mean."""
    generator = random.Random(0)  # the same scores always give the same interval
    resamples = (generator.choices(values, k=len(values)) for _ in range(RESAMPLES))
    draws = sorted(map(interquartile_mean, resamples))
    tail = int(RESAMPLES * (1 - confidence) / 2)
    return draws[tail], draws[-1 - tail]


def p_value_of_few(count: int, total: int) -> float:
    """The sign test: the chance of at most `count` heads in `total` tosses."""
    return sum(math.comb(total, n) for n in range(count + 1)) / (1 << total)


def p_value_of_drop(changes: Sample) -> float:
    """Wilcoxon's signed-rank test: the chance that the rises would rank so low, were each change
    as likely to go the other way. That holds for two sides that are alike, whether or not a seed's
    two scores are related."""
    moved = [x for x in changes if x]
    ranks = _doubled_ranks([abs(x) for x in moved])
    ways = _signed_rank_sums(tuple(sorted(ranks)))
    rises = sum(rank for rank, change in zip(ranks, moved, strict=True) if change > 0)
    return sum(ways[: rises + 1]) / (1 << len(moved))


def p_value_of_lower(low: Sample, high: Sample) -> float:
    """The Mann-Whitney test: the chance that `low` would rank so low, were both from one
    distribution. It tries every split, so it is for a few values only."""
    ranks = _doubled_ranks([*low, *high])
    sums = list(map(sum, combinations(ranks, len(low))))
    return sum(one <= sums[0] for one in sums) / len(sums)


def _doubled_ranks(values: Sample) -> list[int]:
    """Tied values share the mean of their ranks."""
    ordered = sorted(values)
    return [bisect_left(ordered, x) + bisect_right(ordered, x) + 1 for x in values]


@lru_cache(maxsize=64)
def _signed_rank_sums(ranks: tuple[int, ...]) -> list[int]:
    """For each sum, the number of subsets of the ranks that add up to it."""
    ways = [1]
    for rank in ranks:
        padding = [0] * rank
        ways = [x + y for x, y in zip(ways + padding, padding + ways, strict=True)]
    return ways
