"""Pass rates, seed tables, and long trainings with their controls."""

import random

import pytest

from rlharness.model.results import Results, Seconds
from rlharness.reports import badges, markdown, terminal, write_reports
from rlharness.reports.merge import merge, write_merged
from rlharness.reports.seeds import wilson_interval
from sample_results import FAILED, FROZEN, NOT_RUN, report_of, run, saved, seed_table


@pytest.mark.parametrize("seed", range(5))
def test_each_end_of_the_interval_is_where_the_score_test_just_rejects(seed):
    rng = random.Random(seed)
    for total in rng.sample(range(1, 2000), 50):
        passed = rng.choice([0, total, rng.randint(0, total)])
        low, high = wilson_interval(passed, total)
        assert 0 <= low <= passed / total <= high <= 1
        assert (low == 0, high == 1) == (passed == 0, passed == total)
        for end in {low, high} - {0, 1}:
            score = abs(passed / total - end) / (end * (1 - end) / total) ** 0.5
            assert score == pytest.approx(1.96, abs=1e-3)


def test_no_runs_allow_any_rate():
    assert wilson_interval(0, 0) == (0, 1)
    with pytest.raises(ValueError, match="3 of 2"):
        wilson_interval(3, 2)


def test_tables_with_no_cells_make_a_report(tmp_path):
    report = write_reports(Results(cells=[], seed_tables=[seed_table()]), tmp_path)
    assert terminal.render(report).startswith("1 cell on many seeds: 19 of 20 passed.")
    row = "| 19 of 20 | 76% to 100% | 0 of 20 | 7 (no-learning) | 2026-12-01 |"
    assert row in (tmp_path / "report.md").read_text("utf-8")


def test_a_cells_own_seeds_give_a_rate_of_those_that_ran():
    crashed = FROZEN | {"reason": "crash"}
    kinds = [{}, {}, FAILED, NOT_RUN, FROZEN, crashed]
    (rate,) = report_of(*(run(seed=n, **fields) for n, fields in enumerate(kinds))).rates
    assert (rate.count, rate.range) == ("2 of 3 (1 not run)", "20% to 94%")
    assert (rate.failing, rate.control_count) == ("2 (crash)", "0 of 1; 1 showed nothing")
    assert report_of(run(), run(**FROZEN)).rates == []


def test_a_control_that_passes_is_warned_of_and_ends_a_green_badge():
    report = report_of(seed_tables=[seed_table(passing_controls=2)])
    for text in (markdown.render(report), terminal.render(report)):
        assert "2 controls passed, so a pass of this smoke may not show learning" in text
    assert badges.AMBER in badges.render(report_of(run(), run(control="frozen")))["all.svg"]


def test_a_merge_keeps_the_later_table_of_each_cell(tmp_path):
    first = saved(tmp_path / "1", seed_tables=[seed_table(), seed_table(device="cuda")])
    second = saved(tmp_path / "2", seed_tables=[seed_table(seeds=30, day=2)])
    for order in ([first, second], [second, first]):
        tables = write_merged(merge(order), tmp_path / "out").seed_tables
        assert [(x.device, len(x.seeds)) for x in tables] == [("cpu", 30), ("cuda", 20)]


def test_a_long_training_stands_beside_its_control_and_nothing_reads_as_broken():
    def long(end, seconds, **fields):
        curve, took = [(0, 0.0), (1000, end)], Seconds(total=seconds)
        ends = {"return_before": 0.0, "return_after": end}
        return run(tier="long", task="HalfCheetah", curve=curve, seconds=took, **ends | fields)

    report = report_of(long(700.0, 3000), long(1.0, 600, **FROZEN))
    text = markdown.render(report)
    assert "▇██ | 0 → 700 | 50 min |" in text
    assert "▁▁▁ | 0 → 1 | 10 min |" in text
    assert "did not learn, as intended" in text
    assert terminal.render(report).endswith("1 control did not learn, which is the wanted result.")
    assert (report.unexpected, report.warnings) == ([], [])
    assert badges.GREEN in badges.render(report)["all.svg"]
    assert "| control | not run |" in markdown.render(report_of(long(700.0, 3000)))
