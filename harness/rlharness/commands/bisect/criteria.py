"""What makes a candidate good or bad: a failure, numbers that differ, or a score past a bound."""

import math
from collections.abc import Callable, Sequence
from itertools import takewhile
from math import ceil, comb, log2
from typing import NamedTuple

from rlharness.commands.bisect.answer import Hunt
from rlharness.commands.bisect.failures import Symptom
from rlharness.commands.bisect.plan import Plan
from rlharness.commands.bisect.trials import Verdict
from rlharness.execution.job import Fault
from rlharness.knowledge.rules import load_rules
from rlharness.model.numbers import describe_copies, distinct, is_close, same_start
from rlharness.model.results import CellResult
from rlharness.model.rules import Rule
from rlharness.scores import curves
from rlharness.scores.decision import ERROR_RATE, FIRST_LOOK, looks
from rlharness.scores.statistics import bootstrap_interval, interquartile_mean
from rlharness.search.journal import Outcome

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


Sample = Callable[[int, int], Outcome]  # runs the candidate with a seed, for the nth time
Likeness = Callable[[CellResult, CellResult], bool]

_SEEDS_FOR_A_BOUND = 20


class Judgement(NamedTuple):
    verdict: Verdict
    outcome: Outcome  # the run to show
    detail: str | None
    values: Sequence[float | None] = ()
    seeds: Sequence[tuple[Verdict, CellResult]] = ()  # if the verdict is on more than one run


class Criterion:
    hunt: Hunt
    error_rate: float | None = None  # of a verdict that tests many seeds

    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    def judge(self, sample: Sample, run: int) -> Judgement:
        """The verdict on a candidate that has been judged `run` times before."""
        raise NotImplementedError

    def _is_bad_without_number(self, outcome: Outcome) -> bool:
        """A training that diverges has a bad number. A crash is another matter."""
        diverged = result_of(outcome).reason == "not-finite"
        return not outcome.error and (diverged or self._plan.request.any_failure)


class SameFailure(Criterion):
    """Looks for the first failure that it meets: the bad end's."""

    hunt = "failure"

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.rule = plan.rule
        self.symptoms: dict[str | None, Symptom] = {}  # by the run's log
        self._first_failure: Symptom | None = None

    def judge(self, sample: Sample, run: int) -> Judgement:
        outcome = sample(self._plan.request.seed + run, 0)
        result = result_of(outcome)
        fault = Fault(result.reason or "", result.detail or "")
        symptom = Symptom(fault, outcome.read_log(), outcome.cause)
        self.symptoms[str(outcome.log)] = symptom
        if outcome.passed:
            return Judgement("good", outcome, result.detail)
        is_sought = not outcome.error and self._is_sought(symptom, result.rule)
        return Judgement("bad" if is_sought else "different", outcome, result.detail)

    def _is_sought(self, symptom: Symptom, diagnosed_rule: str | None) -> bool:
        """Whether this is the failure that the search is about, and not some other."""
        if self._plan.rule:
            return symptom.matches(self._plan.rule)
        if self._first_failure is None:
            self._first_failure = symptom
            self.rule = next(filter(symptom.matches, self._likely_rules(diagnosed_rule)), None)
        by_rule = self.rule is not None and symptom.matches(self.rule)
        return self._plan.request.any_failure or by_rule or symptom.resembles(self._first_failure)

    def _likely_rules(self, diagnosed_rule: str | None) -> list[Rule]:
        own, expected = self._plan.matrix.own_rules, self._plan.stack.expect
        known, names = (
            load_rules() | own,
            [*own, diagnosed_rule, expected.get(self._plan.smoke.name)],
        )
        # A rule about the setup matches warnings that good runs print too.
        return [known[name] for name in names if name in known and known[name].kind != "setup"]


class SameNumbers(Criterion):
    """Compares each seed's numbers with those of the good end, which is the first to be judged.

    It has several tests of likeness, from loose to strict. It drops those that the good end fails
    when it runs again, and those that are stricter than it takes to tell the bad end apart, so
    that a change in rounding does not hide a larger one.
    """

    hunt = "same"

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.repeats_in_full = True
        self._tests = _tests_of_likeness(plan)
        self._sample_good: Sample | None = None
        self._has_met_bad = False

    def judge(self, sample: Sample, run: int) -> Judgement:
        """The good end is compared with itself, so it has one run more than it has seeds."""
        self._sample_good = self._sample_good or sample
        is_good_end = sample is self._sample_good
        seed = self._plan.request.seed + (max(run - 1, 0) if is_good_end else run)
        good, outcome = self._sample_good(seed, 0), sample(seed, int(is_good_end and run > 0))
        if not curves.has_numbers(result_of(good)):
            detail = result_of(good).detail or "it reported no number"
            whose = "" if is_good_end else f"the good end gives no number with seed {seed}: "
            return Judgement("different", outcome, whose + detail)
        if not curves.has_numbers(result := result_of(outcome)):
            is_bad = not is_good_end and self._is_bad_without_number(outcome)
            if is_bad and not self._has_met_bad:
                self._tests, self._has_met_bad = self._tests[:1], True
            detail = result.detail or "it reported no number"
            return Judgement("bad" if is_bad else "different", outcome, detail)
        passed = list(takewhile(lambda test: test(result_of(good), result), self._tests))
        verdict: Verdict = "good" if passed == self._tests else "bad"
        if verdict == "bad" and is_good_end:
            self.repeats_in_full = False
            verdict = "good" if passed and not self._has_met_bad else "flaky"
            self._tests = passed if verdict == "good" else self._tests
        elif verdict == "bad" and not self._has_met_bad:
            self._tests, self._has_met_bad = self._tests[: len(passed) + 1], True
        values = [result.return_after] if self._plan.smoke.metric else []
        return Judgement(verdict, outcome, self._describe(result_of(good), result), values)

    def are_alike(self, one: Outcome, other: Outcome) -> bool:
        ours, theirs = result_of(one), result_of(other)
        if not (curves.has_numbers(ours) and curves.has_numbers(theirs)):
            return ours.reason == theirs.reason
        return all(test(ours, theirs) for test in self._tests)

    def _describe(self, good: CellResult, result: CellResult) -> str:
        if self._plan.smoke.metric:
            said = f"the metric is {_last(result)!r}"
            return said if _last(result) == _last(good) else f"{said}, not {_last(good)!r}"
        if parting := curves.parting(good, result, is_metric=False):
            what = (
                f"the return after {parting.at} updates" if parting.at else "the untrained return"
            )
            what = f"loss {parting.at + 1}" if parting.what == "loss" else what
            ours, theirs = ("absent" if x is None else f"{x:.5g}" for x in (parting.b, parting.a))
            start = "it begins the same, but " if same_start(good, result) else ""
            return f"{start}{what} is {ours}, not {theirs}"
        if result is good and good.curve:
            return f"the return goes from {good.curve[0][1]:.5g} to {_last(good):.5g}"
        exact = curves.are_identical(good, result)
        return "the same numbers" if exact else "the same numbers but for rounding"


def _tests_of_likeness(plan: Plan) -> list[Likeness]:
    if not plan.smoke.metric:
        return [same_start, curves.are_close, curves.are_identical]
    if (tolerance := plan.request.tolerance) is not None:
        # 0.4 - 0.3 is a little over 0.1 in binary.
        return [lambda a, b: abs(_last(a) - _last(b)) <= tolerance * (1 + 1e-9)]
    return [lambda a, b: is_close(_last(a), _last(b)), lambda a, b: _last(a) == _last(b)]


class _NoNumber(Exception):
    """A seed failed, which says nothing of the score."""


class WithinBound(Criterion):
    """Runs seeds until they show on which side of the bound a candidate lies."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.hunt, self._most_seeds = plan.hunt, plan.request.seeds or _SEEDS_FOR_A_BOUND
        self.error_rate = error_rate(self._most_seeds)
        least, most = plan.request.at_least, plan.request.at_most
        self._sign, self._bound = (1, least) if least is not None else (-1, most or 0.0)

    def judge(self, sample: Sample, run: int) -> Judgement:
        request = self._plan.request
        outcomes: list[Outcome] = []
        values: list[float | None] = []

        def score(number: int) -> float:
            outcomes.append(outcome := sample(request.seed + run * self._most_seeds + number, 0))
            result = result_of(outcome)
            values.append(result.return_after if curves.has_numbers(result) else None)
            if values[-1] is None and not self._is_bad_without_number(outcome):
                raise _NoNumber
            return self._signed(values[-1])

        try:
            meets = meets_bound(score, self._sign * self._bound, self._most_seeds)
        except _NoNumber:
            failed = result_of(outcomes[-1])
            detail = f"seed {failed.seed}: {failed.detail or 'it measures no return'}"
            return Judgement("different", outcomes[-1], detail, values)
        verdict: Verdict = "unclear" if meets is None else "good" if meets else "bad"
        results = list(map(result_of, outcomes))
        seeds = list(zip(map(self._side_of, values), results, strict=True))
        return Judgement(verdict, outcomes[0], self._describe(values, results), values, seeds)

    def _side_of(self, value: float | None) -> Verdict:
        return "good" if self._signed(value) >= self._sign * self._bound else "bad"

    def _signed(self, value: float | None) -> float:
        return -math.inf if value is None else self._sign * value

    def _describe(self, values: list[float | None], results: list[CellResult]) -> str:
        meeting = list(map(self._side_of, values)).count("good")
        words = self.hunt.replace("-", " ")
        if (different := len(distinct(results))) < len(results) and values[0] is not None:
            return f"the first score is {values[0]:.5g}; {describe_copies(len(results), different)}"
        said = f"{meeting} of {len(values)} seeds are {words} {self._bound:g}"
        if lost := values.count(None):
            return f"{said}, and {lost} gave no number"
        known = [value for value in values if value is not None]
        return f"{said}; their interquartile mean is {interquartile_mean(known):.5g}"


class SeedWithinBound(WithinBound):
    """Judges each seed by itself, for a bad end that misses the bound with only some seeds."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.error_rate = None

    def judge(self, sample: Sample, run: int) -> Judgement:
        result = result_of(outcome := sample(self._plan.request.seed + run, 0))
        value = result.return_after if curves.has_numbers(result) else None
        if value is not None:
            detail = f"seed {result.seed} scores {value:.5g}"
            return Judgement(self._side_of(value), outcome, detail, [value])
        verdict: Verdict = "bad" if self._is_bad_without_number(outcome) else "different"
        return Judgement(verdict, outcome, f"seed {result.seed}: {result.detail}", [None])


def criterion_for(plan: Plan) -> Criterion:
    return {"failure": SameFailure, "same": SameNumbers}.get(plan.hunt, WithinBound)(plan)


def result_of(outcome: Outcome) -> CellResult:
    """A probe that is given its lock always has one."""
    assert outcome.result
    return outcome.result


def _last(result: CellResult) -> float:
    return result.last_score
