"""Findings from the release in which the default value of an argument changed."""

import ast
import re

from rlharness.knowledge.base import Knowledge
from rlharness.knowledge.diagnosis.failure import AnalysedFailure, PackageFrame
from rlharness.knowledge.diagnosis.installation import Installation
from rlharness.knowledge.diagnosis.sources.findings import inferred
from rlharness.knowledge.diagnosis.sources.source_names import places_to_read
from rlharness.knowledge.source_lookup import ReleaseSource
from rlharness.model.results import Finding
from rlharness.packages.python_source import Function, parse


def explain_by_new_default(
    failure: AnalysedFailure, installation: Installation, knowledge: Knowledge
) -> Finding | None:
    """A clash, if the error names an argument that the caller left out, and whose default moved."""
    if not (library := failure.raised_by) or not installation.likely_version(library):
        return None
    outside = failure.last_frame_outside([library])
    words = set(re.findall(r"\w{4,}", failure.message))
    if not outside or not (history := knowledge.sources(library)):
        return None
    entry = failure.frames[len(failure.frames) - failure.frames[::-1].index(outside)]
    places = places_to_read(history, outside.package, installation)
    defaults = _defaults(history.source(places[0]), entry) or {}
    for name in sorted(words & defaults.keys()):
        if not re.search(rf"[`'\"]{name}[`'\"=]|\b{name}=", failure.message):
            continue
        if f"{name}=" in outside.frame.source:
            continue

        def is_same(source: ReleaseSource, name: str = name) -> bool | None:
            other = _defaults(source, entry)
            return None if other is None else other.get(name) == defaults[name]

        first = history.start_of_run(history.survey(is_same, places), places[0])
        written = installation.release(outside.package or "")
        if first and (not written or written.day < first.day):
            last = history.source(history.releases.index(first) - 1)
            before = (_defaults(last, entry) or {}).get(name)
            if before is None:
                continue
            explanation = (
                f"{library} {first.version} changed the default of `{name}` in "
                f"{entry.frame.function}() from {before} to {defaults[name]}."
            )
            fix, source = [f"{library}<{first.version}"], f"the releases of {library}"
            finding = inferred("drift", [outside.package, library], explanation, fix, source)
            finding.replacement = f"Pass {name}={before}."
            return finding
    return None


def _defaults(source: ReleaseSource, frame: PackageFrame) -> dict[str, str] | None:
    """Those of the frame's function. None unless its file has just one of that name."""
    tree = parse(source.text_of(frame.module) or "")
    nodes = ast.walk(tree) if tree else ()
    found = [x.args for x in nodes if isinstance(x, Function) and x.name == frame.frame.function]
    if len(found) != 1:
        return None
    pairs = [
        *zip(found[0].args[::-1], found[0].defaults[::-1], strict=False),
        *zip(found[0].kwonlyargs, found[0].kw_defaults, strict=True),
    ]
    return {name.arg: ast.unparse(value) for name, value in pairs if value}
