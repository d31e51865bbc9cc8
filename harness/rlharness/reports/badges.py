"""SVG badges: one for the whole run, and one for each locked stack and each agent."""

from collections import defaultdict
from pathlib import Path

from rlharness.reports.cells import (
    AGENTS,
    PATCHED,
    WORKING,
    Cell,
    Status,
    count_statuses,
    in_words,
    status_of,
)
from rlharness.reports.report import Report
from rlharness.reports.templating import TEMPLATES
from rlharness.reports.text import file_name, one_line
from rlharness.system.output import remove_output, write_output

RED, AMBER, GREEN, GREY = "#b42318", "#946200", "#1a7f37", "#636c76"


def write(report: Report, folder: Path) -> None:
    badges = render(report)
    for name, badge in badges.items():
        write_output(folder / name, badge)
    # A badge left from an earlier run would vouch for a stack that this run never saw.
    for old in (*folder.glob("stack-*.svg"), *folder.glob("agent-*.svg")):
        if old.name not in badges:
            remove_output(old)


def render(report: Report) -> dict[str, str]:
    """Each badge by its file name."""
    locked = [cell for cell in report.cells if cell.seeds and not cell.external]
    locked = [cell for cell in locked if cell.dry_run_label != "dry run"]  # neither green nor a gap
    groups = defaultdict(list, {("all.svg", "rlharness"): locked})
    for cell in locked:
        groups[f"stack-{file_name(cell.stack)}.svg", cell.stack].append(cell)
        if cell.agent:
            label = AGENTS.get(cell.agent, cell.agent)
            groups[f"agent-{file_name(cell.agent)}.svg", label].append(cell)
    doubted = {(x.stack, x.smoke, x.place) for x, _ in report.warnings}
    return {
        name: _badge(one_line(label), cells, bool(report.missing), doubted)
        for (name, label), cells in groups.items()
    }


def _badge(
    label: str, cells: list[Cell], incomplete: bool, doubted: set[tuple[str, str, str]]
) -> str:
    is_doubted = any(cell.subject in doubted for cell in cells)
    message = in_words(count_statuses(cells)) or "no lock was run"
    message += f" {PATCHED}patched" * any(cell.patched for cell in cells)
    if incomplete:
        message = f"shards missing; {message}"
    return TEMPLATES.get_template("badge.svg").render(
        label=label,
        message=message,
        colour=_colour(cells, incomplete or is_doubted),
        label_width=_width(label),
        message_width=_width(message),
    )


def _colour(cells: list[Cell], is_in_doubt: bool) -> str:
    seen = {status_of(run) for cell in cells for run in cell.seeds}
    if Status.FAIL in seen or any(cell.dry_run_label for cell in cells):
        return RED
    works = any(status in seen for status in WORKING)
    if (
        is_in_doubt
        or seen & {Status.FIXED, Status.UNCONFIRMED}
        or (works and Status.NOT_RUN in seen)
    ):
        return AMBER
    return GREEN if works else GREY


def _width(text: str) -> int:
    """Roughly, in pixels. The badge stretches its text to fit, whatever font the viewer has."""
    return sum(4 if c in " .,:;-ijlft" else 10 if c in "mwMW" else 7 for c in text)
