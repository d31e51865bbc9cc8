"""Writing what a search found as a rule for `doctor`."""

import re
import textwrap
from collections.abc import Iterator

import msgspec
import tomlkit
from packaging.version import Version

from rlharness.commands.bisect.answer import Change
from rlharness.commands.bisect.failures import VARYING, Symptom
from rlharness.knowledge.base import Knowledge
from rlharness.knowledge.diagnosis.failure import analyse
from rlharness.logs.signatures import shows_in
from rlharness.logs.tracebacks import read_log
from rlharness.model.rules import Rule

_LONGEST_QUOTE = 160


def draft_rule(
    culprits: list[Change], bad: list[Symptom], good_logs: list[str], known: Rule | None
) -> Rule | None:
    """A rule whose signature shows in every bad run and in no good one, if there is one."""
    if not (moved := [(c.package, c.good, c.bad) for c in culprits if c.good and c.bad]):
        return None
    name, good, first_bad = moved[0]
    cause = bad[0].cause
    involved = (
        [place.package for place in analyse(cause, Knowledge()).frames[-3:] if place.package]
        if cause
        else []
    )
    what = cause.line if cause else bad[0].fault.detail
    for signature in _signatures(bad, good_logs, known):
        rule = Rule(
            id=re.sub(r"[^a-z0-9.]+", "-", f"{name}-{first_bad}-{bad[0].fault.reason}".lower()),
            signature=signature,
            packages=list(dict.fromkeys([*(one[0] for one in moved), *involved])),
            clash=[f"{p}{'>=' if Version(b) > Version(g) else '<='}{b}" for p, g, b in moved],
            fix=[f"{p}{'<=' if Version(b) > Version(g) else '>='}{g}" for p, g, b in moved],
            explanation=f"It works with {name} {good}, and fails with {first_bad}: "
            + textwrap.shorten(what, 2 * _LONGEST_QUOTE, placeholder=" ..."),
            source="rlharness bisect",
        )
        if all(one.matches(rule) for one in bad) and not any(
            shows_in(rule, log) for log in good_logs
        ):
            return rule
    return None


def _signatures(
    bad: list[Symptom], good_logs: list[str], known: Rule | None
) -> Iterator[list[str]]:
    """Signatures that might fit, the most specific first."""
    if known:
        yield known.signature
    if errors := [one.error for one in bad if one.error]:  # a run that hung may have one too
        wordings = "|".join(dict.fromkeys(_pattern(error.line) for error in errors))
        if (place := analyse(errors[0], Knowledge()).caller) and place.package:
            yield [wordings, re.escape(place.module.replace(".", "/"))]
        yield [wordings]
    usual = {_pattern(line) for log in good_logs for line in read_log(log).other_lines.split("\n")}
    for line in reversed(read_log(bad[0].log).other_lines.split("\n")[-20:]):
        says_something = len(re.findall(r"[^\W\d]{3,}", line)) > 1
        if says_something and not line.startswith("[rlharness]") and _pattern(line) not in usual:
            yield [_pattern(line)]


def _pattern(line: str) -> str:
    """A pattern for the line that also matches it with other paths and numbers."""
    words = line[: _LONGEST_QUOTE + 1].rpartition(" ")[0] if len(line) > _LONGEST_QUOTE else line
    parts = VARYING.split(words or line[:_LONGEST_QUOTE])
    return r"\S+".join(re.escape(part).replace(r"\ ", " ") for part in parts)


def as_toml(rule: Rule) -> str:
    fields = {key: value for key, value in msgspec.to_builtins(rule).items() if value}
    return tomlkit.dumps({"rules": [fields]})
