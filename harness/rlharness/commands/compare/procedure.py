"""Comparing one smoke on two sides: which runs to ask for, and when there are enough."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal, NamedTuple

from rlharness.commands.compare.answer import SideSummary, SmokeComparison
from rlharness.commands.compare.runs import Runs, Side
from rlharness.commands.compare.verdicts import Answer, early_answer, last_answer
from rlharness.model.numbers import REMEDY, same_start
from rlharness.model.results import CellResult
from rlharness.model.stacks import Smoke
from rlharness.scores import curves
from rlharness.scores.curves import Estimate, changed_packages, changed_settings
from rlharness.scores.decision import ERROR_RATE, Margin, levels, looks, scores_of
from rlharness.scores.statistics import difference_interval, interquartile_mean

SideName = Literal["a", "b"]
MARGIN_OF_METRIC = 0.05
MARGIN_OF_GAIN = 0.1


class Wanted(NamedTuple):
    side: SideName
    seed: int
    is_repeat: bool = False


class AskedMargin(NamedTuple):
    size: float
    is_share: bool = False  # of A's score


@dataclass(frozen=True, kw_only=True)
class Plan:
    smoke: Smoke
    seeds: Sequence[int]  # the budget
    repeated: SideName | None = "a"
    stops_early: bool = True
    margin: AskedMargin | None = None
    error_rate: float = ERROR_RATE


class Decided(NamedTuple):
    answer: Answer
    runs: Runs
    margin: Margin
    repeatable: bool | None


Run = Callable[[list[Wanted]], list[CellResult]]


def compare_sides(plan: Plan, run: Run) -> SmokeComparison:
    return _summary(plan, decide(plan, run))


def decide(plan: Plan, run: Run) -> Decided:
    runs, repeatable = _first_seed(plan, run)
    counts = looks(len(plan.seeds)) if plan.stops_early else [len(plan.seeds)]
    for count, level in zip(counts, levels(len(counts), plan.error_rate), strict=True):
        seeds = plan.seeds[len(runs.of_a) : count]
        done = run([Wanted(side, seed) for seed in seeds for side in ("a", "b")])
        runs = Runs(plan.smoke, [*runs.of_a, *done[::2]], [*runs.of_b, *done[1::2]])
        margin = _margin(plan, runs)
        if answer := early_answer(runs, margin, level):
            break
    return Decided(answer or last_answer(runs, margin, repeatable), runs, margin, repeatable)


def _first_seed(plan: Plan, run: Run) -> tuple[Runs, bool | None]:
    """One side runs it twice, to show whether it repeats itself."""
    seed, side = plan.seeds[0], plan.repeated
    again = [Wanted(side, seed, is_repeat=True)] if side else []
    *repeats, a, b = run([*again, Wanted("a", seed), Wanted("b", seed)])
    both = [a if side == "a" else b, *repeats]
    is_known = repeats and any(map(curves.has_numbers, both))
    return Runs(plan.smoke, [a], [b]), curves.are_identical(*both) if is_known else None


def _margin(plan: Plan, runs: Runs) -> Margin:
    asked, metric = plan.margin, plan.smoke.metric
    score_of_a = abs(interquartile_mean(runs.sides[0].scores or [0]))
    if asked:
        return Margin(asked.size * (score_of_a if asked.is_share else 1), is_stated=True)
    if metric and metric.tolerance is not None:
        return Margin(metric.tolerance, is_stated=True)
    if metric:
        return Margin(MARGIN_OF_METRIC * score_of_a)
    whole = [run.curve for run in runs.of_a if run.curve and curves.has_numbers(run)]
    gains = [curve[-1][1] - curve[0][1] for curve in whole]
    return Margin(MARGIN_OF_GAIN * abs(interquartile_mean(gains or [0])))


def _summary(plan: Plan, decided: Decided) -> SmokeComparison:
    (verdict, why), runs, margin, repeatable = decided
    metric, (a, b) = plan.smoke.metric, scores_of(runs.pairs)
    has_steps = any(run.has_steps for run in (*runs.of_a, *runs.of_b))
    found = SmokeComparison(
        smoke=plan.smoke.name,
        verdict=verdict,
        why=why,
        repeatable=repeatable,
        seeds=len(runs.of_a),
        axis="step" if has_steps else "reading" if metric else "updates",
        a=_side_summary(runs.sides[0], runs.points),
        b=_side_summary(runs.sides[1], runs.points),
        margin=margin.size if a and verdict not in ("identical", "close") else None,
        packages=changed_packages(*runs.by_seed[0]),
        settings=changed_settings(*runs.by_seed[0]),
    )
    if len(a) > 1:
        change = interquartile_mean(b) - interquartile_mean(a)
        found.difference = Estimate(change, *difference_interval(a, b))
    elif a:
        found.difference = Estimate(b[0] - a[0])
    if a and repeatable is not False:
        whole = [pair for pair in runs.by_seed if all(map(curves.has_numbers, pair))]
        partings = (curves.parting(*pair, is_metric=metric is not None) for pair in whole)
        found.parting = min(filter(None, partings), key=lambda one: one.at, default=None)
    found.notes = list(_notes(plan, runs, found))
    if metric and metric.expected is not None and found.b.score:
        found.as_expected = found.b.passed > 0 and metric.is_as_expected(found.b.score.value)
        if not found.as_expected:
            found.why += f"; B misses the expected {metric.expected_range}"
    return found


def _side_summary(side: Side, points: Sequence[int]) -> SideSummary:
    endings = zip(side.runs, side.endings, strict=True)
    counted = [run for run, x in endings if x and x.score is not None and not x.is_copy]
    return SideSummary(
        scores=[ending.score if ending else None for ending in side.endings],
        score=curves.estimate(side.scores) if side.scores else None,
        curve=curves.band(counted, points),
        passed=side.passed,
        lost=len(side.lost),
        no_number=len(side.silent),
        copies=side.copies,
        seconds=round(median(x.seconds.startup + x.seconds.train for x in side.runs), 2),
    )


def _notes(plan: Plan, runs: Runs, found: SmokeComparison) -> Iterator[str]:
    if found.repeatable is False:
        yield (
            f"{(plan.repeated or '').upper()} gave other numbers when it ran the same seed again, "
            "so different numbers say nothing of the versions. Only a change in the scores over "
            "many seeds does."
            + " Try --deterministic."
            * any(run.device == "cuda" for run in runs.by_seed[0])
        )
    if found.parting and not plan.smoke.metric and all(same_start(*x) for x in runs.by_seed):
        yield "They begin the same but for rounding, which the training then amplifies."
    for side in runs.sides:
        for run in side.lost[:1] + side.silent[:1]:
            yield f"{side.name}, seed {run.seed}: {run.detail}"
    if found.a.copies or found.b.copies:
        yield REMEDY
