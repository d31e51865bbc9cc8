import math
import random
from collections import Counter

import pytest

from rlharness.commands.bisect.criteria import meets_bound
from rlharness.scores import statistics


def verdicts(draw, most_seeds, trials):
    rng = random.Random(0)
    return Counter(meets_bound(lambda _: draw(rng), 0, most_seeds) for _ in range(trials))


@pytest.fixture(autouse=True)
def fewer_resamples(monkeypatch):
    monkeypatch.setattr(statistics, "RESAMPLES", 250)


@pytest.mark.parametrize("most_seeds", [5, 10, 20])
def test_a_score_at_the_bound_is_seldom_put_on_either_side(most_seeds):
    found = verdicts(lambda rng: rng.gauss(0, 1), most_seeds, 400)
    assert max(found[True], found[False]) <= 0.05 * 400


@pytest.mark.parametrize("mean", [-1, 1])
def test_a_score_one_deviation_away_is_found(mean):
    found = verdicts(lambda rng: rng.gauss(mean, 1), 20, 300)
    assert found[mean > 0] >= 0.9 * 300
    assert found[mean < 0] == 0


@pytest.mark.parametrize(
    ("scores", "most_seeds", "verdict", "used"),
    [
        ([0] * 20, 20, True, 6),
        ([-math.inf] * 20, 20, False, 6),
        ([-9] + [1] * 19, 20, True, 10),
        ([-math.inf, 1] * 10, 20, None, 20),
        ([1], 1, True, 1),
        ([1, 1, -1], 3, None, 3),
    ],
)
def test_it_runs_each_seed_once_and_no_more_than_it_needs(scores, most_seeds, verdict, used):
    asked = []
    assert meets_bound(lambda n: asked.append(n) or scores[n], 0, most_seeds) is verdict
    assert asked == list(range(used))
