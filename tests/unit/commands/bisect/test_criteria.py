from types import SimpleNamespace

import pytest

from rlharness.commands.bisect.criteria import SameNumbers, WithinBound
from rlharness.commands.bisect.plan import Request
from rlharness.model.results import CellResult
from rlharness.model.stacks import Metric, Smoke
from rlharness.search.journal import Outcome

COMMAND = Smoke(command=["train"], metric=Metric(pattern="(.+)"))


def plan(smoke=COMMAND, hunt="same", **asked):
    request = Request(package="lib", good="1", bad="2", **asked)
    return SimpleNamespace(request=request, smoke=smoke, hunt=hunt)


def outcome(stack, numbers):
    """`numbers` is a curve, a last value, or the reason for a failure."""
    result = CellResult(stack=stack, smoke="train", device="cpu", outcome="pass")
    if isinstance(numbers, str):
        result.outcome, result.reason = "fail", numbers
    else:
        result.curve = list(enumerate(numbers if isinstance(numbers, list) else [numbers]))
        result.return_after = result.curve[-1][1]
    return Outcome(result=result)


def verdicts(criterion, numbers):
    """The good end runs twice, then the bad end, and then the candidates between."""
    runs = [outcome("lib", one) for one in numbers]

    def good_end(_, repeat):
        return runs[repeat]

    others = [(lambda *_, run=run: run, 0) for run in runs[2:]]
    steps = [(good_end, 0), (good_end, 1), *others][: len(runs)]
    return " ".join(criterion.judge(*step).verdict for step in steps)


@pytest.mark.parametrize(
    ("asked", "numbers", "expected"),
    [
        ({}, [1, 1, 2, 1.000001, 1.5], "good good bad good bad"),
        ({}, [1, 1, 1.000002, 1.000001, 1], "good good bad bad good"),
        ({}, [1, 1.000001, 1.000002], "good good good"),
        ({}, [1, 1.5], "good flaky"),
        ({}, [1, 1, "not-finite", 1.000001, "crash"], "good good bad good different"),
        ({}, ["not-finite"], "different"),
        ({"any_failure": True}, [1, 1, 2, "crash"], "good good bad bad"),
        ({"tolerance": 0}, [1, 1, 2, 1.000001], "good good bad bad"),
        ({"tolerance": 0.1}, [0.3, 0.35, 2, 0.4, 0.41], "good good bad good bad"),
    ],
)
def test_a_metric_differs_by_the_loosest_test_that_tells_the_ends_apart(asked, numbers, expected):
    assert verdicts(SameNumbers(plan(**asked)), numbers) == expected


@pytest.mark.parametrize(
    ("curves", "expected"),
    [
        ([[1, 9], [1, 9], [2, 8], [1, 7], [2, 9]], "good good bad good bad"),
        ([[1, 9], [1, 9], [1, 8], [1, 7], [1, 9]], "good good bad bad good"),
        ([[1, 9], [1, 6], [2, 8], [1, 7]], "good good bad good"),
        ([[1, 9], [1, 6], [1, 8]], "good good good"),
    ],
)
def test_a_training_is_judged_only_by_the_part_that_repeats(curves, expected):
    assert verdicts(SameNumbers(plan(Smoke(module="train"))), curves) == expected


@pytest.mark.parametrize(
    ("asked", "scores", "verdict"),
    [
        ({"at_least": 80}, [0, *[100] * 9], "good"),
        ({"at_least": 80}, [100, *["not-finite"] * 9], "bad"),
        ({"at_least": 80}, [100, "crash"], "different"),
        ({"at_least": 80, "any_failure": True}, ["crash"] * 6, "bad"),
        ({"at_least": 80, "seeds": 10}, [79, 81] * 5, "unclear"),
        ({"at_most": 0}, [-1] * 6, "good"),
        ({"at_most": 0}, ["not-finite", 1] * 3, "bad"),
    ],
)
def test_a_bound_is_judged_over_seeds(asked, scores, verdict):
    criterion = WithinBound(plan(hunt="at-most" if "at_most" in asked else "at-least", **asked))
    found = criterion.judge(lambda seed, _: outcome("lib", scores[seed]), 0)
    assert (found.verdict, len(found.values)) == (verdict, len(scores))


def test_numbers_are_compared_with_the_good_ends_for_the_same_seed():
    def sample(changed_seed):
        return lambda seed, _: outcome("lib", seed + 0.5 * (seed == changed_seed))

    criterion, good_end, other = SameNumbers(plan()), sample(None), sample(2)
    assert [criterion.judge(good_end, run).verdict for run in range(3)] == ["good"] * 3
    assert [criterion.judge(other, run).verdict for run in range(3)] == ["good", "good", "bad"]


def test_copies_of_one_score_are_not_shown_as_many_seeds():
    criterion = WithinBound(plan(hunt="at-least", at_least=80))
    found = criterion.judge(lambda *_: outcome("lib", 195.1), 0)
    assert "count as one run" in found.detail
    assert "6 of 6" not in found.detail
