"""The README says what the committed results say."""

import re
from itertools import product

from rlharness.reports.markdown import answer_table
from rlharness.reports.report import Report
from rlharness.system.card_limits import MEASURED, documented_limits, measured_limits
from rlharness.system.stored import read_results
from support import ROOT
from tools.card_ranges import measurements


def test_the_readme_and_the_committed_report_recommend_what_the_results_do():
    report = Report.of(read_results(ROOT / "reports/results.json"))
    table = answer_table([answer for answer in report.answers if answer.best])
    for name in ("README.md", "reports/report.md"):
        text = (ROOT / name).read_text("utf-8")
        shown = text[text.index(table.partition("\n")[0]) :].partition("\n\n")[0]
        assert shown.splitlines() == table.splitlines(), name
    assert report.exit_code == 0


def test_every_committed_run_names_the_clean_commit_that_it_ran_at():
    for run in read_results(ROOT / "reports/results.json").cells:
        assert re.fullmatch(r"[0-9a-f]{40}", run.commit or ""), run.key


def test_the_check_before_a_download_knows_what_the_dry_runs_found():
    results = read_results(ROOT / "reports/results.json")
    assert MEASURED.read_text("utf-8") == measurements(results), "run tools.card_ranges"
    checked = [run for run in results.cells if run.passed_dry_run]
    assert checked
    for run in checked:
        assert list(measured_limits(run.packages)), run.stack
        limits = documented_limits(run.packages)
        for limit, card in product(limits, run.dry_run.compiled_for + run.dry_run.ptx_for):
            assert not (limit.is_too_old(card) or limit.is_too_new(card)), (run.stack, limit)
