"""The README says what the committed results say."""

import re

from rlharness.reports.markdown import answer_table
from rlharness.reports.report import Report
from rlharness.system.stored import read_results
from support import ROOT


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
