import math
import random

import pytest

from rlharness.commands.bisect.boundary import find_boundary
from rlharness.commands.bisect.trials import Limits, SingleRuns, Unconfirmed, WrongEnds


class World:
    """Candidates that turn bad at `turn`. A flaky one is bad by chance in its first run."""

    def __init__(self, count, turn, skipped=(), flaky=()):
        self.count, self.turn, self.skipped, self.flaky = count, turn, dict(skipped), set(flaky)
        self.calls = []

    def __call__(self, number, run):
        self.calls.append((number, run))
        is_bad = number >= self.turn or (number in self.flaky and run == 0)
        return self.skipped.get(number) or ("bad" if is_bad else "good")

    @property
    def probes(self):
        return sum(number not in self.skipped for number, _ in self.calls)


def worlds(flaky_share, count):
    for seed in range(count):
        rng = random.Random(seed)
        count, share = rng.randint(2, 150), rng.choice([0, 0.1, 0.5, 0.9, 1])
        inner = range(1, count - 1)
        skipped = {
            n: rng.choice(["different", "uninstallable"]) for n in inner if rng.random() < share
        }
        flaky = {n for n in inner if n not in skipped and rng.random() < flaky_share}
        yield World(count, rng.randint(1, count - 1), skipped, flaky)


def search(count, judge, **limits):
    return find_boundary(range(count), SingleRuns(judge, (0, count - 1), Limits(**limits)))


def bound(count):
    return math.ceil(math.log2(count)) + 9


def test_finds_every_boundary_within_the_bound():
    for count in range(2, 34):
        for turn in range(1, count):
            world = World(count, turn)
            assert search(count, world) == (turn - 1, turn, {})
            assert world.probes <= bound(count)
            assert {(turn - 1, 3), (turn, 3)} <= set(world.calls)


def test_skipped_releases_widen_the_answer_no_more_than_they_must():
    for world in worlds(flaky_share=0, count=80):
        found = search(world.count, world)
        usable = [n for n in range(world.count) if n not in world.skipped]
        assert found.good == max(n for n in usable if n < world.turn)
        assert found.bad == min(n for n in usable if n >= world.turn)
        assert found.skipped.items() <= world.skipped.items()
        assert world.probes <= bound(world.count)


def test_a_release_that_fails_once_and_never_again_is_not_blamed():
    caught = 0
    for world in worlds(flaky_share=0.1, count=40):
        found = search(world.count, world)
        assert found.good < world.turn <= found.bad
        assert set(range(found.good + 1, found.bad)) <= found.skipped.keys()
        assert len(set(world.calls)) == len(world.calls)
        caught += "flaky" in found.skipped.values()
    assert caught > 3


def test_more_runs_find_an_earlier_release_that_fails_seldom():
    def judge(number, run):
        return "bad" if number >= 7 or (number >= 5 and run % 6 == 5) else "good"

    assert search(10, judge).bad == 7
    assert search(10, judge, least=6).bad == 5


def test_a_bad_end_that_passes_at_first_is_run_again():
    assert search(6, lambda n, run: "bad" if n >= 2 and run % 8 == 7 else "good")[:2] == (1, 2)


def test_runs_that_fail_in_another_way_clear_no_release():
    def judge(number, run):
        return "bad" if number == 2 else "different" if number == 1 and run else "good"

    assert search(3, judge) == (0, 2, {1: "different"})


def test_it_gives_no_boundary_if_the_runs_end_first():
    with pytest.raises(Unconfirmed) as error:
        search(5, lambda n, run: "bad" if n >= 2 and run % 2 == 0 else "good", most=6)
    assert (error.value.good, error.value.bad) == (1, 2)


@pytest.mark.parametrize(
    ("world", "verdicts", "calls"),
    [
        (World(9, 0), ("bad", "bad"), 5),
        (World(9, 9), ("good", "good"), 31),
        (World(9, 4, skipped={8: "uninstallable"}), ("good", "uninstallable"), 2),
    ],
)
def test_stops_at_ends_that_are_not_as_stated(world, verdicts, calls):
    with pytest.raises(WrongEnds) as error:
        search(world.count, world)
    assert (error.value.good, error.value.bad) == verdicts
    assert len(world.calls) == calls


def test_likely_candidates_save_probes_when_right_and_never_change_the_answer():
    for turn in range(1, 64):
        world = World(64, turn)
        found = find_boundary(range(64), SingleRuns(world, (0, 63), Limits()), [9, 41, 50])
        assert (found.good, found.bad) == (turn - 1, turn)
        assert len({number for number, _ in world.calls}) <= (5 if turn in (9, 41, 50) else 11)
