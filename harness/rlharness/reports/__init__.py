"""Reports, made from results and the atlas alone."""

from pathlib import Path

from rlharness.model.results import Results
from rlharness.reports import badges, junit, markdown, page
from rlharness.reports.report import Report
from rlharness.system.files import replace_file


def write_reports(results: Results, out: Path, against: Results | None = None) -> Report:
    """Write every format into `out`, the folder that the results' `log` paths start from."""
    report = Report.of(results, against)
    replace_file(out / "index.html", page.render(report, out))
    replace_file(out / "report.md", markdown.render(report))
    replace_file(out / "junit.xml", junit.render(report))
    badges.write(report, out / "badges")
    return report
