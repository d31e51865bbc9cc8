"""Reports, made from results alone."""

from pathlib import Path

from rlharness.files import replace_file
from rlharness.reports import junit, markdown
from rlharness.reports.report import Report
from rlharness.results import Results

__all__ = ["write_reports"]


def write_reports(results: Results, out: Path, against: Results | None = None) -> None:
    """Write every format into `out`, the folder that the results' `log` paths start from."""
    report = Report.of(results, against)
    replace_file(out / "report.md", markdown.render(report))
    replace_file(out / "junit.xml", junit.render(report))
