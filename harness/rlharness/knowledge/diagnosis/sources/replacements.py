"""What a package says to write in place of a name that it removed."""

import re

from msgspec import UNSET

from rlharness.knowledge.base import Knowledge
from rlharness.knowledge.diagnosis.failure import AnalysedFailure
from rlharness.knowledge.diagnosis.installation import requirement
from rlharness.model.results import Finding

_CODE = r"""[`'"]*(?P<new>-?[A-Za-z_][\w.]*\w(?:\([^()\n]{0,60}\))?)[`'"]*"""
_ADVICE = re.compile(
    rf"(?:\b[Uu]se|renamed(?: to)?|moved to|replaced (?:by|with)|in favou?r of)"
    rf" (?:the )?(?::\w+:)?{_CODE}(?P<end> instead)?"
)
_LINE_JOINS = re.compile(r"""["']\s*\n\s*f?["']|\s+""")
_NEARBY = 300  # characters


def add_replacement(finding: Finding, failure: AnalysedFailure, knowledge: Knowledge) -> None:
    """Only where the line is the user's own, so that they can edit it."""
    missing, outside = failure.missing, failure.last_frame_outside(finding.packages[-1:])
    if (
        finding.kind != "drift"
        or finding.replacement is not UNSET
        or not outside
        or outside.package
    ):
        return
    new = _advice_in(failure.message)
    if not new and missing and missing.kind == "name":
        new = _in_last_release(finding, missing.scope, missing.name, knowledge)
    if new:
        finding.replacement = f"Write {new}{f' for {missing.dotted}' if missing else ''}."


def _advice_in(text: str) -> str | None:
    for found in _ADVICE.finditer(text):
        if re.search(r"[._(]", found["new"]) or "`" in found[0] or found["end"]:
            return found["new"]
    return None


def _in_last_release(finding: Finding, module: str, name: str, knowledge: Knowledge) -> str | None:
    """From the warning in the last release that had the name."""
    package = finding.packages[-1]
    caps = [x for x in map(requirement, finding.fix) if x.name == package and "<" in str(x)]
    if not caps or not (history := knowledge.sources(package)):
        return None
    if not (having := history.those(lambda one: one.version in caps[0].specifier)):
        return None
    source = history.source(having.bit_length() - 1)
    defined = source.definition(f"{module}.{name}")
    for place in dict.fromkeys([module, defined.module if defined else module]):
        text = _LINE_JOINS.sub(lambda x: " " * x[0].isspace(), source.text_of(place) or "")
        for found in re.finditer(rf"\b{re.escape(name)}\b\W{{1,4}}(?:is|was|has been) depr", text):
            if new := _advice_in(text[found.start() : found.end() + _NEARBY]):
                return new
    return None
