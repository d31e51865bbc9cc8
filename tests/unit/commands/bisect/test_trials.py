"""The searches on simulated faults. `python -m benchmarks.bisections` is the long form."""

import pytest

from benchmarks.bisections import Fault, among_releases, between_stacks, simulate
from rlharness.commands.bisect.trials import Batches, Limits, SingleRuns, Unconfirmed


@pytest.mark.parametrize(
    ("search", "fault", "searches", "most_runs"),
    [
        (among_releases, Fault(1), 30, 14),
        (among_releases, Fault(0.5), 100, 60),
        (among_releases, Fault(0.2), 40, 160),
        (among_releases, Fault(0.2, by_seed=True), 20, 160),
        (among_releases, Fault(1, background=0.1), 40, 90),
        (among_releases, Fault(shift=3), 20, 70),
        (between_stacks, Fault(1), 16, 22),
        (between_stacks, Fault(0.3), 30, 200),
    ],
)
def test_a_fault_is_seldom_blamed_on_the_wrong_change(search, fault, searches, most_runs):
    tally = simulate(search, fault, searches)
    assert tally.wrong <= 1 + 0.01 * searches  # so few searches may hold one by chance
    assert tally.right >= 0.95 * searches
    assert tally.runs <= most_runs


def test_a_fault_that_every_release_has_is_blamed_on_none():
    assert simulate(among_releases, Fault(0.3, background=0.3), 10).unanswered == 10


def test_nine_runs_settle_a_fault_that_always_strikes():
    trials = SingleRuns(lambda side, _: side, ("good", "bad"), Limits())
    assert trials.confirm("bad", "good")
    assert (trials.count("bad"), trials.count("good")) == ((4, 0, 0), (0, 5, 0))
    # Twice the chance of five passes after four failures, if every rate is equally likely.
    assert trials.doubt("bad", "good") == pytest.approx(2 / 252)


def test_a_bound_is_not_confirmed_by_too_few_seeds():
    trials = Batches(lambda side, _: side, ("good", "bad"), Limits(), error_rate=0.25)
    with pytest.raises(Unconfirmed):
        trials.confirm("bad", "good")
