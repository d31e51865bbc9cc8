"""Reports, made from results and the atlas. A matrix adds the cells that were never run."""

from collections.abc import Sequence
from pathlib import Path

from rlharness.model.changes import ChangesBetween, none_known
from rlharness.model.results import CellResult, Results
from rlharness.reports import badges, junit, markdown, page, site
from rlharness.reports.report import Report
from rlharness.system.output import write_output


def write_reports(
    results: Results,
    out: Path,
    against: Results | None = None,
    planned: Sequence[CellResult] = (),
    changes_between: ChangesBetween = none_known,
) -> Report:
    """Write every format into `out`, the folder that the results' `log` paths start from."""
    report = Report.of(results, against, planned, changes_between)
    write_output(out / site.REPORT, page.render(report, out))
    write_output(out / "report.md", markdown.render(report))
    write_output(out / "junit.xml", junit.render(report))
    badges.write(report, out / "badges")
    return report
