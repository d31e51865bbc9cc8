"""The tests and intervals, against counting every case and against known answers."""

import random
from itertools import combinations, product

import pytest

from rlharness.scores.decision import levels, looks
from rlharness.scores.statistics import (
    difference_interval,
    interquartile_mean,
    interval,
    p_value_of_drop,
    p_value_of_lower,
    t_quantile,
)


@pytest.mark.parametrize("budget", range(1, 101))
def test_the_looks_rise_to_the_budget(budget):
    assert looks(budget) == sorted(set(looks(budget)))
    assert looks(budget)[-1] == budget
    assert 2 * sum(levels(len(looks(budget)), 0.05)) == pytest.approx(0.05)


@pytest.mark.parametrize("seed", range(30))
def test_the_p_value_is_that_of_trying_every_split(seed):
    rng = random.Random(seed)
    low, high = ([rng.randrange(5) for _ in range(rng.randint(1, 5))] for _ in "ab")
    pooled = low + high

    def wins(chosen):
        others = [x for n, x in enumerate(pooled) if n not in chosen]
        return sum((pooled[n] > x) + (pooled[n] == x) / 2 for n in chosen for x in others)

    splits = list(map(wins, combinations(range(len(pooled)), len(low))))
    expected = sum(one <= splits[0] for one in splits) / len(splits)
    assert p_value_of_lower(low, high) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(30))
def test_the_paired_p_value_is_that_of_trying_every_sign(seed):
    rng = random.Random(seed)
    changes = [rng.randint(-4, 3) for _ in range(rng.randint(1, 8))]
    sizes = [abs(x) for x in changes if x]
    ranks = [sum(y < x for y in sizes) + (sizes.count(x) + 1) / 2 for x in sizes]
    seen = sum(rank for rank, x in zip(ranks, filter(None, changes), strict=True) if x > 0)
    sums = list(map(sum, product(*((0, rank) for rank in ranks))))
    assert p_value_of_drop(changes) == pytest.approx(sum(x <= seen for x in sums) / len(sums))


@pytest.mark.parametrize(
    ("confidence", "freedom", "tabled"),
    [(0.95, 1, 12.706), (0.95, 2, 4.303), (0.95, 9, 2.262), (0.9, 4, 2.132), (0.9, 99, 1.660)],
)
def test_students_t(confidence, freedom, tabled):
    assert t_quantile(confidence, freedom) == pytest.approx(tabled, abs=1e-3)


@pytest.mark.parametrize("seeds", [2, 3, 4, 5, 10, 20])
def test_the_intervals_cover_the_truth_with_few_seeds(seeds):
    rng, covered = random.Random(seeds), [0, 0]
    for _ in range(1000):
        a = [rng.gauss(0, 1) for _ in range(seeds)]
        b = [x + rng.gauss(0, 1) for x in a]
        for n, (low, high) in enumerate((interval(a), difference_interval(a, b))):
            covered[n] += low <= 0 <= high
    assert all(920 <= count <= 985 for count in covered), covered


def test_the_interquartile_mean_and_its_interval_ignore_an_outlier():
    scores = [*range(19), 10**6]
    low, high = interval(scores)
    assert 4 < low < interquartile_mean(scores) == 9.5 < high < 15
