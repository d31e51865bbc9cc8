import math
import random

import pytest

from rlharness.commands.bisect.subsets import find_causes
from rlharness.commands.bisect.trials import Limits, SingleRuns, WrongEnds


class World:
    """It is bad with all of any one cause, and cannot be judged where a change lacks another."""

    def __init__(self, causes, needs=(), lies=lambda subset, run: False):
        self.causes, self.needs, self.lies, self.calls = causes, list(needs), lies, []

    def truth(self, subset):
        if any(one in subset and other not in subset for one, other in self.needs):
            return "uninstallable"
        return "bad" if any(cause <= subset for cause in self.causes) else "good"

    def __call__(self, subset, run):
        self.calls.append((subset, run))
        truth = self.truth(subset)
        return {"good": "bad", "bad": "good"}.get(truth, truth) if self.lies(subset, run) else truth


def search(count, judge):
    trials = SingleRuns(judge, (frozenset(), frozenset(range(count))), Limits())
    return find_causes(count, trials, lambda subset: subset)


def test_finds_one_culprit_within_the_bound():
    for count in range(1, 34):
        for culprit in range(count):
            world = World([{culprit}])
            assert search(count, world) == ([({culprit}, {culprit})], "good")
            assert len(world.calls) <= 2 * math.ceil(math.log2(count)) + 14


def test_finds_every_cause_and_all_of_each():
    for seed in range(100):
        rng = random.Random(seed)
        count = rng.randint(9, 60)
        order = rng.sample(range(count), count)
        causes = [{order.pop() for _ in range(rng.randint(1, 3))} for _ in range(rng.randint(1, 3))]
        found = search(count, world := World(causes))
        assert sorted(sorted(one.decisive) for one in found.causes) == sorted(map(sorted, causes))
        assert found.rest == "good"
        assert len(set(world.calls)) == len(world.calls)
        assert len(world.calls) <= sum(map(len, causes)) * (2 * math.ceil(math.log2(count)) + 14)


def test_what_a_culprit_only_needs_is_not_blamed():
    for seed in range(100):
        rng = random.Random(seed)
        count = rng.randint(3, 30)
        order = rng.sample(range(count), count)
        needs = [
            sorted(rng.sample(order, 2), key=order.index) for _ in range(rng.randint(0, count))
        ]
        world = World([{(culprit := rng.randrange(count))}], needs)
        [cause] = search(count, world).causes
        assert cause.blamed == {culprit}
        assert world.truth(cause.changes) == "bad"
        assert all(world.truth(cause.changes - {n}) != "bad" for n in cause.changes)


def test_changes_that_need_each_other_go_or_stay_together():
    for seed in range(60):
        a, b, c, d, alone = random.Random(seed).sample(range(12), 5)
        needs = [(a, b), (b, a), (c, d), (d, c)]
        assert search(12, World([{alone}], needs)).causes == [({alone}, {alone})]
        assert search(12, World([{a}], needs)).causes == [({a, b}, set())]


def test_a_chance_failure_is_never_blamed():
    misled = 0
    for seed in range(20):
        rng = random.Random(seed)
        culprit = rng.randrange(count := rng.randint(4, 30))

        def lies(subset, run, seed=seed, culprit=culprit):
            by_chance = random.Random(f"{seed}{sorted(subset)}").random() < 0.2
            return bool(subset) and culprit not in subset and run == 0 and by_chance

        found = search(count, world := World([{culprit}], lies=lies))
        assert all(culprit in cause.blamed for cause in found.causes)
        assert found.causes
        misled += any(lies(*call) for call in world.calls)
    assert misled > 3


@pytest.mark.parametrize(
    ("world", "verdicts"),
    [
        (World([]), ("good", "good")),
        (World([set()]), ("bad", "bad")),
    ],
)
def test_stops_at_ends_that_are_not_as_stated(world, verdicts):
    with pytest.raises(WrongEnds) as error:
        search(4, world)
    assert (error.value.good, error.value.bad) == verdicts
