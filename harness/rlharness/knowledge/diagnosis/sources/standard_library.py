"""Findings for a library that uses a part of the standard library which this Python lacks."""

import re
import sys

from rlharness.knowledge.api_history import ranges_of
from rlharness.knowledge.base import Knowledge
from rlharness.knowledge.diagnosis.failure import AnalysedFailure
from rlharness.knowledge.diagnosis.installation import Installation
from rlharness.knowledge.diagnosis.sources.findings import inferred
from rlharness.knowledge.diagnosis.sources.source_names import places_to_read
from rlharness.knowledge.source_lookup import ReleaseSource
from rlharness.model.results import Finding
from rlharness.packages.catalogue import index_of
from rlharness.packages.python_source import Uses, parse

_REMOVED_MODULES = {
    *("aifc", "asynchat", "asyncore", "audioop", "binhex", "cgi", "cgitb", "chunk", "crypt", "imp"),
    *("imghdr", "lib2to3", "pipes", "smtpd", "sndhdr", "telnetlib", "uu", "xdrlib"),
}


def explain_by_python(
    failure: AnalysedFailure, installation: Installation, knowledge: Knowledge
) -> Finding | None:
    """The releases of the calling library that do without the name."""
    missing, caller = failure.missing, failure.caller
    if not missing or not caller or missing.kind not in ("name", "module"):
        return None
    top = missing.dotted.partition(".")[0]
    is_lacking = top in _REMOVED_MODULES or (missing.scope and top in sys.stdlib_module_names)
    if not is_lacking or not (history := knowledge.sources(caller.package)):
        return None

    def needs_it(source: ReleaseSource) -> bool:
        code = source.text_of(caller.module) or ""
        if not re.search(rf"\b{missing.name}\b", code) or not (tree := parse(code)):
            return False
        (uses := Uses()).read(tree)
        return any(f"{name}.".startswith(f"{missing.dotted}.") for name in uses.resolved(""))

    package, releases = history.package, history.releases
    spans = ranges_of(history.survey(needs_it, places_to_read(history, None, installation)).having)
    place = index_of(releases, installation.likely_version(package))
    if not (spans := [one for one in spans if place is None or place in one]):
        return None
    start, stop = spans[-1].start, spans[-1].stop
    problem = f"{installation.describe(package)} uses {missing.dotted}, which this Python lacks."
    # Only `typing` mostly gains names. Elsewhere, a release that gave one up has adapted.
    if stop < len(releases) and top != "typing":
        fix, advice = f"{package}>={releases[stop].version}", "Later releases do without it."
    elif start and top not in _REMOVED_MODULES:
        fix, advice = f"{package}<{releases[start].version}", "Earlier releases do without it."
    else:
        return inferred("setup", [package], f"{problem} Use a Python of its time.")
    return inferred("drift", [package], f"{problem} {advice}", [fix], f"the releases of {package}")
