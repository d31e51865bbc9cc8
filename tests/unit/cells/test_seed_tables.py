"""Which controls a seed table accepts, and what the committed tables hold."""

import pytest

from rlharness.cells.seeds import add_run, is_as_wanted, is_sound
from rlharness.model.results import MetricBounds, Results, SeedTable
from rlharness.system.stored import read_results
from sample_results import FROZEN, report_of, run
from support import ROOT

LOSS = MetricBounds(at_most=100)


@pytest.mark.parametrize(
    ("fields", "is_wanted", "shown"),
    [
        ({"return_after": 20}, True, "0 of 1"),
        ({"return_after": 100}, True, "0 of 1"),
        ({"return_after": 101}, False, "1 of 1"),  # it failed only by its unchanged weights
        ({"return_after": 101, "metric": LOSS}, True, "0 of 1"),
        ({"reason": "not-reproduced"}, True, "0 of 1"),
        ({"reason": "no-updates"}, False, "1 showed nothing"),
        ({"reason": "crash", "return_after": 101}, False, "1 showed nothing"),
    ],
)
def test_the_exit_code_and_the_report_agree_on_a_control(fields, is_wanted, shown):
    control = run(threshold=100, **FROZEN | fields)
    table = SeedTable(stack=control.stack, smoke=control.smoke, device="cpu")
    add_run(Results(cells=[], seed_tables=[table]), control)
    assert is_as_wanted(control, is_control=True) == is_sound(table) == is_wanted
    for report in (report_of(seed_tables=[table]), report_of(run(), run(seed=1), control)):
        assert report.rates[0].control_count == shown
        assert bool(report.warnings) != is_wanted


def test_in_the_committed_tables_no_control_reaches_the_threshold_and_99_percent_of_seeds_pass():
    tables = read_results(ROOT / "reports/results.json").seed_tables
    assert tables
    for table in tables:
        assert min(len(table.seeds), len(table.controls)) >= 30, table.key
        assert sum(x.outcome == "pass" for x in table.seeds) >= 0.99 * len(table.seeds), table.key
        for control in table.controls:
            assert control.reason == "no-learning", table.key
            assert control.return_after < table.threshold, table.key
