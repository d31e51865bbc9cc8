"""The few lines that `rlharness report` prints."""

from collections.abc import Sequence

from rlharness.model.results import has_not_learned
from rlharness.reports.cells import cause
from rlharness.reports.changes import Change
from rlharness.reports.report import Report
from rlharness.reports.text import counted, one_line

MOST_LINES = 20
MOST_PACKAGES = 12


def render(report: Report, left_out: Sequence[str] = ()) -> str:
    """`left_out` is what the merge replaced."""
    lines = [report.summary]
    if report.comparison:
        lines += [report.comparison.dates, report.comparison.summary]
        lines += [_change(x) for changes in report.comparison.by_kind.values() for x in changes]
    lines += _some([f"{c.mark}  {c.name}  {cause(c.deciding)}" for c in report.unexpected])
    lines += _some([f"Warning: {cell.name}, {warning}" for cell, warning in report.warnings])
    if wanted := sum(has_not_learned(run) for cell in report.cells for run in cell.controls):
        lines.append(f"{counted(wanted, 'control')} did not learn, which is the wanted result.")
    lines += filter(None, [report.other_locks, report.not_run])
    lines += [f"Left out: {line}" for line in left_out]
    if report.incomplete:
        lines.append(report.incomplete)
    return "\n".join(map(one_line, lines))


def _change(change: Change) -> str:
    packages = ", ".join(_some(change.packages, MOST_PACKAGES))
    return f"{change.kind}: {change.name} {change.what}" + f" [{packages}]" * bool(packages)


def _some(lines: list[str], most: int = MOST_LINES) -> list[str]:
    return lines if len(lines) <= most else [*lines[:most], f"and {len(lines) - most:,} more"]
