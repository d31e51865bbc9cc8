"""The whole of `rlharness doctor`: from its inputs to what it prints."""

import textwrap
from pathlib import Path

import msgspec
from msgspec import Struct

from rlharness.diagnosis.diagnose import examine, installation_of
from rlharness.diagnosis.installation import Installation
from rlharness.diagnosis.remedy import command, obstacle, plan
from rlharness.knowledge.rules import load_rules
from rlharness.locking.nearest import nearest_lock
from rlharness.logs.tracebacks import read_log, root_cause
from rlharness.matrix.read import load_matrix
from rlharness.model.results import Difference, Finding

_HEADINGS = {"drift": "Version clash", "setup": "Setup", "code": "Your code"}
_DIFFERENCES_SHOWN = 6


class Answer(Struct, kw_only=True):
    format: int = 1
    error: str | None  # the root cause, in one line
    findings: list[Finding]
    commands: dict[str, str]  # for each fix
    obstacles: dict[str, str]  # for each fix whose command is not enough
    nearest_stack: str | None
    differences: list[Difference]  # from that stack, among the packages that were listed
    packages: dict[str, str]
    python: str | None


def consult(log: str, given: Installation, matrix_path: Path | None = None) -> Answer:
    matrix = load_matrix(matrix_path)
    installation = installation_of(read_log(log), given)
    findings = examine(read_log(log), installation, (load_rules() | matrix.own_rules).values())
    plans = {fix: plan(fix, installation) for finding in findings for fix in finding.fix}
    obstacles = {fix: obstacle(moves, installation) for fix, moves in plans.items()}
    versions = {name: version for name, version in installation.packages.items() if version}
    nearest = nearest_lock(matrix, versions, installation.python) if versions else None
    cause = root_cause(log)
    return Answer(
        error=cause.line if cause else None,
        findings=findings,
        commands={fix: command(fix, moves, installation) for fix, moves in plans.items()},
        obstacles={fix: text for fix, text in obstacles.items() if text},
        nearest_stack=nearest.stack if nearest else None,
        differences=[one for one in nearest.differences if one.installed] if nearest else [],
        packages=dict(installation.packages),
        python=installation.python,
    )


def as_json(answer: Answer) -> str:
    return msgspec.json.format(msgspec.json.encode(answer)).decode()


def as_text(answer: Answer, *, has_log: bool) -> str:
    blocks = [_wrap(f"Error: {answer.error[:300]}")] if answer.error else []
    blocks += [_finding(finding, answer) for finding in answer.findings]
    if not answer.findings:
        blocks.append(_wrap(_nothing_found(answer, has_log)))
    if answer.nearest_stack:
        blocks.append(_nearest(answer))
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


def _finding(finding: Finding, answer: Answer) -> str:
    named = [f"{name} {answer.packages.get(name, '')}".strip() for name in finding.packages]
    basis = ", ".join(filter(None, [finding.confidence, finding.rule and f"rule {finding.rule}"]))
    heading = ": ".join(filter(None, [_HEADINGS[finding.kind], ", ".join(named)]))
    lines = [f"{heading} ({basis})", _wrap(finding.explanation, "  ")]
    for number, fix in enumerate(finding.fix):
        lines += [f"  {'or' if number else 'Fix:'} {fix}", f"      {answer.commands[fix]}"]
        if fix in answer.obstacles:
            lines.append(_wrap(f"But {answer.obstacles[fix]}.", "      "))
    if finding.source:
        lines.append(f"  Source: {finding.source}")
    return "\n".join(lines)


def _nothing_found(answer: Answer, has_log: bool) -> str:
    if answer.error:
        more = "" if answer.packages else " A package list (--packages or --python) may show more."
        return f"I do not know this error, and nothing points to a version clash.{more}"
    if not answer.packages:
        return "I found no error that I know, no traceback and no package versions in this log."
    count = len(answer.packages)
    start = "There is no traceback in this log, and I" if has_log else "I"
    return f"{start} know of no clash among {count} package{'s' * (count > 1)}."


def _nearest(answer: Answer) -> str:
    named = [name for finding in answer.findings for name in finding.packages]
    differing = sorted(
        (one for one in answer.differences if one.locked),
        key=lambda one: one.package not in named,
    )
    shown = [f"{one.package} {one.locked}" for one in differing[:_DIFFERENCES_SHOWN]]
    more = len(differing) - len(shown)
    lines = [f"Nearest known-good stack: {answer.nearest_stack}"]
    if shown:
        ending = f", and {more} more differences." if more else "."
        lines.append(_wrap(f"It has {', '.join(shown)}{ending}", "  "))
    return "\n".join([*lines, f"      rlharness env {answer.nearest_stack} ./env"])
