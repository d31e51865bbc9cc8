import math
import random

import pytest

from rlharness.experiments.bisect.boundary import WrongEnds, find_boundary


class World:
    """Candidates that turn bad at `turn`. A flaky one lies in one of its first two runs."""

    def __init__(self, count, turn, skipped=(), flaky=()):
        self.count, self.turn, self.skipped, self.flaky = count, turn, dict(skipped), dict(flaky)
        self.calls = []

    def __call__(self, number, run):
        self.calls.append((number, run))
        is_bad = (number >= self.turn) != (self.flaky.get(number) == run)
        return self.skipped.get(number) or ("bad" if is_bad else "good")

    @property
    def probes(self):
        return sum(number not in self.skipped for number, _ in self.calls)


def worlds(flaky_share):
    for seed in range(1500):
        rng = random.Random(seed)
        count, share = rng.randint(2, 150), rng.choice([0, 0.1, 0.5, 0.9, 1])
        inner = range(1, count - 1)
        skipped = {
            n: rng.choice(["different", "uninstallable"]) for n in inner if rng.random() < share
        }
        flaky = {
            n: rng.randrange(2) for n in inner if n not in skipped and rng.random() < flaky_share
        }
        yield World(count, rng.randint(1, count - 1), skipped, flaky)


def bound(count):
    return math.ceil(math.log2(count)) + 4


def test_finds_every_boundary_within_the_bound():
    for count in range(2, 70):
        for turn in range(1, count):
            world = World(count, turn)
            assert find_boundary(count, world) == (turn - 1, turn, {})
            assert world.probes <= bound(count)
            assert {(turn - 1, 1), (turn, 1)} <= set(world.calls)


def test_skipped_releases_widen_the_answer_no_more_than_they_must():
    for world in worlds(flaky_share=0):
        found = find_boundary(world.count, world)
        usable = [n for n in range(world.count) if n not in world.skipped]
        assert found.good == max(n for n in usable if n < world.turn)
        assert found.bad == min(n for n in usable if n >= world.turn)
        assert found.skipped.items() <= world.skipped.items()
        assert world.probes <= bound(world.count)


def test_a_flaky_release_is_never_blamed_and_never_misleads():
    caught = 0
    for world in worlds(flaky_share=0.2):
        found = find_boundary(world.count, world)
        steady = [n for n in range(world.count) if n not in world.skipped | world.flaky]
        assert found.good == max(n for n in steady if n < world.turn)
        assert found.bad == min(n for n in steady if n >= world.turn)
        assert set(range(found.good + 1, found.bad)) <= found.skipped.keys()
        assert len(set(world.calls)) == len(world.calls)
        flaky = {n for n, verdict in found.skipped.items() if verdict == "flaky"}
        assert flaky <= world.flaky.keys()
        assert world.probes <= (1 + len(flaky)) * bound(world.count)
        caught += len(flaky)
    assert caught > 100


def test_more_runs_catch_a_release_that_lies_twice():
    def judge(number, run):
        return "bad" if number >= 7 or (number == 5 and run < 2) else "good"

    assert find_boundary(10, judge, runs=2).bad == 5
    assert find_boundary(10, judge, runs=3) == (6, 7, {5: "flaky"})


@pytest.mark.parametrize(
    ("world", "verdicts", "calls"),
    [
        (World(9, 0), ("bad", "bad"), 2),
        (World(9, 9), ("good", "good"), 2),
        (World(9, 4, skipped={8: "uninstallable"}), ("good", "uninstallable"), 2),
        (World(2, 1, flaky={1: 1}), ("good", "flaky"), 3),
    ],
)
def test_stops_at_ends_that_are_not_as_stated(world, verdicts, calls):
    with pytest.raises(WrongEnds) as error:
        find_boundary(world.count, world)
    assert (error.value.good, error.value.bad) == verdicts
    assert len(world.calls) == calls
