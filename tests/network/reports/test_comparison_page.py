"""The page of a comparison, in a browser."""

import random

from msgspec.structs import replace

from benchmarks.verdicts import METRIC, result
from rlharness.commands.compare import page as comparison_page
from rlharness.commands.compare.answer import Comparisons
from rlharness.commands.compare.procedure import Plan, compare_sides
from rlharness.model.stacks import Smoke
from support import write


def test_a_side_that_is_one_run_is_a_line_with_no_band(page, tmp_path):
    def run(one):
        score = 195.1 if one.side == "b" else random.Random(one.seed).gauss(195, 5)
        return replace(result(one.seed, score), curve=[(0, 20.5), (1, score)])

    plan = Plan(smoke=Smoke(name="train", metric=METRIC), seeds=range(5))
    found = compare_sides(plan, lambda wanted: list(map(run, wanted)))
    text = comparison_page.render(Comparisons(a="x", b="y", comparisons=[found]))
    page.open(write(tmp_path / "comparison.html", text).as_uri())
    assert "inconclusive" in page.text(".verdict")
    assert "in B all 5 seeds gave the same numbers" in page.text(".verdict")

    def points(selector):
        return set(page.run(f"document.querySelector('{selector}').getAttribute('points')").split())

    assert points("g.b polygon") == points("g.b polyline")
    assert points("g.a polygon") != points("g.a polyline")
