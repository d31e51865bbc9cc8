"""The verdict, its first line and its exit code, for runs that are made to order."""

import random
from statistics import fmean

import pytest
from msgspec.structs import replace

from benchmarks.verdicts import KINDS, MARGIN, rates, result
from rlharness.commands.compare import page as comparison_page
from rlharness.commands.compare import text as comparison_text
from rlharness.commands.compare.answer import SAME, Comparisons
from rlharness.commands.compare.procedure import AskedMargin, Plan, compare_sides
from rlharness.execution.judge import bound_fault
from rlharness.model.stacks import Metric, Smoke

SILENT = "silent"
EXPECTED = {"expected": 84.6, "tolerance": 2}
BETWEEN = {"at_least": 150, "at_most": 250}


def compare(a, b, bounds=None, *, seeds=20, reads_seed=True, change=None, **plan):
    """Each side is a function from a seed to a score, to None for a crash, or to SILENT."""
    metric = Metric(pattern="(.*)", **bounds or {"at_least": 150})

    def run(one):
        score = {"a": a, "b": b}[one.side](one.seed)
        ended = result(one.seed, None if score == SILENT else score, reads_seed=reads_seed)
        if score == SILENT:
            ended.reason = "no-number"
        elif score is not None:
            ended.reason = (bound_fault(metric, score) or [None])[0]
        return replace(ended, **change(one)) if change else ended

    asked = Plan(smoke=Smoke(name="train", metric=metric), seeds=range(seeds), **plan)
    found = compare_sides(asked, lambda wanted: list(map(run, wanted)))
    whole = Comparisons(a="x", b="y", comparisons=[found])
    assert f"train: {found.verdict}, {found.why}" in comparison_text.render(whole)
    return found, whole


def around(mean, deviation=1.0, stream=0):
    return lambda seed: random.Random(f"{stream} {seed}").gauss(mean, deviation)


def spread(seed):
    return random.Random(seed).uniform(170, 270)


def always(score):
    return lambda _: score


def on(seeds, score, otherwise):
    return lambda seed: score if seed in seeds else otherwise(seed)


GOOD, OTHER, TOP = around(200), around(200, stream=1), always(200)
FIFTH, LATE, ALL = range(4, 20, 5), range(3, 20), range(20)
CASES = {
    # survival and passing
    "crashes on 19": (TOP, on(set(ALL) - {1}, None, TOP), "worse", 1, "broke down on 9 of 10"),
    "always crashes": (GOOD, always(None), "worse", 1, "broke down on 5 of 5 seeds (crash)"),
    "crashes late": (GOOD, on(LATE, None, GOOD), "worse", 1, "fails more often"),
    "crashes on a fifth": (GOOD, on(FIFTH, None, GOOD), "inconclusive", 0, "on 4 of 20"),
    "crashes once": (GOOD, on([19], None, GOOD), "inconclusive", 0, "on 1 of 20"),
    "collapses on a fifth": (GOOD, on(FIFTH, 9, OTHER), "inconclusive", 0, "and B on 16"),
    "A collapses on a fifth": (on(FIFTH, 9, GOOD), OTHER, "inconclusive", 0, "A passes on 16"),
    "collapses, and passes": (GOOD, on(FIFTH, 160, OTHER), "inconclusive", 0, "collapse"),
    "both mostly crash": (*[on(LATE, None, GOOD)] * 2, "inconclusive", 0, "no score"),
    "both always crash": (always(None), always(None), "inconclusive", 3, "A broke down"),
    "both crash once": (*[on([7], None, GOOD)] * 2, "equivalent", 0, "on 1 of 20"),
    "A crashes": (always(None), GOOD, "better", 0, "A broke down"),
    "A crashes, B fails": (always(None), around(9), "inconclusive", 3, "passes on none"),
    "just under the bound": (around(151, 0.2), around(149, 0.2), "worse", 1, "B fails"),
    "higher, but crashes": (GOOD, on(FIFTH, None, around(300)), "inconclusive", 0, "on others"),
    "higher, but fails": (around(50), around(100), "inconclusive", 0, "passes on none"),
    # pairs
    "15 lower on each seed": (spread, lambda n: spread(n) - 15, "worse", 1, "worse than chance"),
    "15 higher on each seed": (spread, lambda n: spread(n) + 15, "better", 0, "better than"),
    "a trifle lower on each": (spread, lambda n: spread(n) - 0.5, "equivalent", 0, "on 20 seeds"),
    "lower beside the noise": (GOOD, around(197, stream=1), "worse", 1, "worse than chance"),
    # the same numbers
    "the same": (GOOD, GOOD, "identical", 0, "on 20 seeds"),
    "the same failures": (around(9), around(9), "identical", 0, "no run passes"),
    "saturated, then fails": (TOP, on(LATE, 9, TOP), "worse", 1, "fails more often"),
    "saturated": (TOP, TOP, "equivalent", 0, "all at the task's limit"),
    "saturated against noise": (TOP, around(180, 5), "worse", 1, "worse than chance"),
    "top against floor": (TOP, always(9), "worse", 1, "A passes and B fails"),
    "a limit that B shows": (always(475), on(range(0, 20, 2), 475, around(9)), "worse", 1, "often"),
    # copies
    "copies that differ": (always(195.1), always(195), "inconclusive", 0, "count as one run"),
    "round copies": (TOP, always(190), "inconclusive", 0, "count as one run"),
    "copies that agree": (always(195.1), always(195.1), "identical", 0, "count as one run"),
    "copies on one side": (GOOD, always(198.7), "inconclusive", 0, "in B all 20 seeds"),
    "a copy that fails": (always(195.1), always(9.3), "inconclusive", 1, "A passes and B fails"),
    "copies and crashes": (always(195.1), on(LATE, None, always(195.1)), "worse", 1, "broke down"),
    "two seeds in turn": (
        lambda n: GOOD(n % 2),
        lambda n: GOOD(n % 2) - 1,
        "inconclusive",
        0,
        "2 ",
    ),
    # no number
    "B gives no number": (GOOD, always(SILENT), "inconclusive", 3, "B gave no number on 5 of 5"),
    "A gives no number": (always(SILENT), GOOD, "inconclusive", 3, "A gave no number"),
    "B seldom gives one": (GOOD, on(LATE, SILENT, GOOD), "inconclusive", 3, "on 17 of 20"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_verdict_its_reason_and_the_exit_codes(case):
    a, b, verdict, exit_code, words = CASES[case]
    found, whole = compare(a, b)
    assert (found.verdict, whole.exit_code(is_strict=False)) == (verdict, exit_code), found.why
    assert words in found.why
    assert whole.exit_code(is_strict=True) == (verdict not in SAME)


@pytest.mark.parametrize(
    ("bounds", "a", "b", "verdict"),
    [
        (EXPECTED, 84.6, 120, "worse"),
        (EXPECTED, 70, 120, "worse"),
        (EXPECTED, 120, 84.6, "better"),
        (EXPECTED, 60, 70, "inconclusive"),
        (EXPECTED, 83.3, 85.9, "inconclusive"),
        (EXPECTED, 84, 85, "equivalent"),
        (BETWEEN, 200, 300, "worse"),
        (BETWEEN, 140, 400, "worse"),
        (BETWEEN, 400, 300, "inconclusive"),
        (BETWEEN, 300, 200, "better"),
        (BETWEEN, 240, 160, "worse"),
        ({"at_most": 1000}, 200, 100, "better"),
    ],
)
def test_a_higher_score_is_not_always_better(bounds, a, b, verdict):
    found, _ = compare(around(a, 0.2), around(b, 0.2, stream=1), bounds)
    assert found.verdict == verdict, found.why


def test_scores_on_both_sides_of_the_expected_number_do_not_reproduce_it():
    def either(seed):
        return around(84.6 + (20 if seed % 2 else -20))(seed)

    found, whole = compare(either, either, EXPECTED)
    assert (found.verdict, found.as_expected) == ("identical", False)
    assert "misses the expected 84.6 ± 2" in found.why
    assert whole.exit_code(is_strict=True) == 1


@pytest.mark.parametrize("options", [{"seeds": 3}, {"reads_seed": False}])
def test_a_few_runs_at_the_limit_show_nothing(options):
    assert compare(TOP, TOP, **options)[0].verdict == "inconclusive"


def test_a_wide_margin_forgives_a_real_drop_but_no_collapse():
    wide = {"bounds": {"at_least": 0}, "margin": AskedMargin(0.2, is_share=True)}
    assert compare(GOOD, around(180), **wide)[0].verdict == "equivalent"
    assert compare(GOOD, on(FIFTH, 50, OTHER), **wide)[0].verdict == "inconclusive"


def test_equivalent_on_few_seeds_says_what_it_could_miss():
    assert "could miss a failure" in compare(GOOD, OTHER, seeds=5)[0].why
    assert "could miss" not in compare(GOOD, OTHER, seeds=14)[0].why


def test_a_lost_run_has_no_score_and_no_part_in_the_curve():
    def reached(one):
        return {"curve": [(0, 5.0)]} if one.side == "b" and one.seed % 2 else {}

    found, whole = compare(GOOD, on(range(1, 20, 2), None, GOOD), change=reached)
    assert (found.b.lost, found.b.scores[1], found.parting) == (10, None, None)
    assert found.b.score == found.b.curve[-1][1]
    assert "from 10 runs; 10 of 20 runs passed, 10 lost" in comparison_page.render(whole)


def test_an_earlier_release_called_a_missing_number_no_learning():
    def as_recorded(one):
        return {"reason": "no-learning"} if one.side == "a" else {}

    found, _ = compare(always(SILENT), GOOD, change=as_recorded)
    assert (found.verdict, found.a.no_number) == ("inconclusive", 5)


def test_curves_that_differ_only_where_no_point_was_kept_are_not_the_same():
    found, _ = compare(GOOD, GOOD, change=lambda one: {"whole_curve": one.side})
    assert found.verdict == "equivalent"


def test_many_smokes_share_the_error_rate():
    sides = GOOD, on(range(14, 20), None, GOOD)
    assert compare(*sides)[0].verdict == "worse"
    assert compare(*sides, error_rate=0.025)[0].verdict == "inconclusive"


def test_false_verdicts_are_rare_in_a_simulation():
    """So few trials can bound only the mean rate. The benchmark holds each kind to 5%."""
    errors = []
    for name in KINDS:
        alike, dropped = rates(name, 0, 100), rates(name, 2 * MARGIN, 50)
        errors.append((alike["better"] + alike["worse"], dropped["same"]))
        if name in ("paired", "unrelated", "saturated", "all saturated", "unseeded"):
            assert alike["same"] > 60, name
            assert dropped["worse"] > 90, name
    for of_each_kind in zip(*errors, strict=True):
        assert fmean(of_each_kind) < 5
        assert max(of_each_kind) <= 10


def test_the_first_line_says_that_the_numbers_change_whatever_the_scores_do():
    assert compare(GOOD, OTHER, seeds=5)[0].why.startswith("the numbers change on 5 of 5 seeds; ")
    assert "numbers change" not in compare(GOOD, GOOD, seeds=5)[0].why
