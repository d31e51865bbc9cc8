"""All that `rlharness report` does: merge, write every format, and sum up."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from rlharness.model.errors import BadInput
from rlharness.reports import terminal, write_formats
from rlharness.reports.merge import merge, write_merged
from rlharness.reports.report import Report
from rlharness.system.output import prepare_output


class Published(NamedTuple):
    summary: str
    exit_code: int


def publish(paths: Sequence[Path], against: Path | None, out: Path) -> Published:
    if out.exists() and not out.is_dir():
        raise BadInput(f"--out must be a folder, and {out} is a file")
    merged = merge(paths)
    earlier = merge([against]).results if against else None  # first, since it may lie in `out`
    prepare_output(out)
    results = write_merged(merged, out)
    report = Report.of(results, earlier)
    write_formats(report, out)
    summary = f"{terminal.render(report)}\nReport: {out / 'index.html'}"
    return Published(summary, results.exit_code)
