"""What `rlharness doctor` prints: the fields of its JSON, and the same as text."""

import textwrap
from pathlib import Path

from msgspec import Struct

from rlharness.diagnosis.diagnose import diagnose
from rlharness.diagnosis.fixes import install_command, obstacle, plan_fix
from rlharness.diagnosis.installation import Installation
from rlharness.knowledge.base import Knowledge
from rlharness.locking.nearest import nearest_lock
from rlharness.logs.tracebacks import root_cause
from rlharness.matrix.model import Matrix
from rlharness.model.results import Difference, Finding

_HEADINGS = {"drift": "Version clash", "setup": "Setup", "code": "Your code"}
_DIFFERENCES_SHOWN = 6


class Report(Struct, kw_only=True):
    format: int = 1
    error: str | None  # the root cause, in one line
    findings: list[Finding]
    commands: dict[str, str]  # for each fix
    obstacles: dict[str, str]  # for each fix whose command is not enough
    nearest_stack: str | None
    differences: list[Difference]  # from that stack, among the packages that were listed
    packages: dict[str, str]
    python: str | None


def build_report(
    log: str, given: Installation, matrix: Matrix, project: Path | None = None
) -> Report:
    """Diagnose the log, plan each fix, and find the known-good stack nearest to the packages."""
    knowledge = Knowledge(matrix.rules, project)
    findings, installation = diagnose(log, given, knowledge)
    plans = {fix: plan_fix(fix, installation, knowledge) for one in findings for fix in one.fix}
    obstacles = {fix: obstacle(moves, installation) for fix, moves in plans.items()}
    versions = {name: version for name, version in installation.packages.items() if version}
    nearest = nearest_lock(matrix, versions, installation.python) if versions else None
    cause = root_cause(log)
    return Report(
        error=cause.line if cause else None,
        findings=findings,
        commands={fix: install_command(fix, moves, installation) for fix, moves in plans.items()},
        obstacles={fix: text for fix, text in obstacles.items() if text},
        nearest_stack=nearest.stack if nearest else None,
        differences=[one for one in nearest.differences if one.installed] if nearest else [],
        packages=dict(installation.packages),
        python=installation.python,
    )


def as_text(report: Report, *, has_log: bool) -> str:
    blocks = [_wrap(f"Error: {report.error[:300]}")] if report.error else []
    blocks += [_finding(finding, report) for finding in report.findings]
    if not report.findings:
        blocks.append(_wrap(_nothing_found(report, has_log)))
    if report.nearest_stack:
        blocks.append(_nearest(report))
    # A log is another program's text: none of its control characters may reach the terminal.
    return "".join(c if c.isprintable() or c == "\n" else " " for c in "\n\n".join(blocks))


def _wrap(text: str, indent: str = "") -> str:
    return textwrap.fill(
        text,
        width=96,
        initial_indent=indent,
        subsequent_indent=indent or "  ",
        break_long_words=False,
        break_on_hyphens=False,
    )


def _finding(finding: Finding, report: Report) -> str:
    named = [f"{name} {report.packages.get(name, '')}".strip() for name in finding.packages]
    basis = ", ".join(filter(None, [finding.confidence, finding.rule and f"rule {finding.rule}"]))
    heading = ": ".join(filter(None, [_HEADINGS[finding.kind], ", ".join(named)]))
    lines = [f"{heading} ({basis})", _wrap(finding.explanation, "  ")]
    for number, fix in enumerate(finding.fix):
        lines += [f"  {'or' if number else 'Fix:'} {fix}", f"      {report.commands[fix]}"]
        if fix in report.obstacles:
            lines.append(_wrap(f"But {report.obstacles[fix]}.", "      "))
    if finding.source:
        lines.append(f"  Source: {finding.source}")
    return "\n".join(lines)


def _nothing_found(report: Report, has_log: bool) -> str:
    if report.error:
        more = "" if report.packages else " A package list (--packages or --python) may show more."
        return f"I do not know this error, and nothing points to a version clash.{more}"
    if not report.packages:
        return "I found no error that I know, no traceback and no package versions in this log."
    count = len(report.packages)
    start = "There is no traceback in this log, and I" if has_log else "I"
    return f"{start} know of no clash among {count} package{'s' * (count > 1)}."


def _nearest(report: Report) -> str:
    named = [name for finding in report.findings for name in finding.packages]
    differing = sorted(
        (one for one in report.differences if one.locked),
        key=lambda one: one.package not in named,
    )
    shown = [f"{one.package} {one.locked}" for one in differing[:_DIFFERENCES_SHOWN]]
    more = len(differing) - len(shown)
    lines = [f"Nearest known-good stack: {report.nearest_stack}"]
    if shown:
        ending = f", and {more} more differences." if more else "."
        lines.append(_wrap(f"It has {', '.join(shown)}{ending}", "  "))
    lines.append("  This command installs that tested set of packages in the folder ./env:")
    return "\n".join([*lines, f"      rlharness env {report.nearest_stack} ./env"])
