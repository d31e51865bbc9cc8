"""Findings from errors in which a library, or pip, itself says which version is wanted."""

import re
from collections.abc import Iterator

from packaging.utils import canonicalize_name

from rlharness.diagnosis.failure import AnalysedFailure
from rlharness.diagnosis.installation import Installation
from rlharness.diagnosis.sources.findings import inferred
from rlharness.logs.tracebacks import Log
from rlharness.model.results import Finding
from rlharness.packages.catalogue import main_names

_NAME, _VERSION = r"`?(?P<name>[A-Za-z][\w-]{1,40})`?", r"v?(?P<version>\d+(?:\.\d+)+)"
_WANTED = [
    rf"(?:requires?|needs?|upgrade) {_NAME}(?: to)?(?: version)? ?(?:>=|at least) ?{_VERSION}",
    rf"{_NAME}(?: version)? {_VERSION} or (?:newer|higher|later|above|greater)",
]
_REMOVED = re.compile(r"(?:has|have) been (?:removed|deprecated)|was removed|no longer support")
_REMOVED_IN = re.compile(rf"removed in (?:[A-Za-z]+ )?(?:version )?{_VERSION}")
_BOUND = r"(?:[<>]=?|[=!~]=)\d+(?:\.\d+)*"
_CONFLICT = re.compile(
    rf"^(?:ERROR: )?(?P<caller>[\w.-]+) \d\S* (?:requires|has requirement) (?P<name>[\w.-]+)"
    rf"(?P<bounds>{_BOUND}(?:,{_BOUND})*)(?:;.*)?, but you(?:'ll)? have \S+ (?P<version>\S*\d)",
    re.MULTILINE,
)


def version_named_in_error(failure: AnalysedFailure, installation: Installation) -> Finding | None:
    """A finding if a library's error says that it needs a newer package, or removed something."""
    if (library := failure.raised_by) is None:
        return None
    installed = installation.version(library)
    for found in filter(None, (re.search(form, failure.message) for form in _WANTED)):
        if (name := main_names().get(canonicalize_name(found["name"]))) and name != library:
            needed = f"{name}>={found['version']}"
            fix = [needed, f"{library}<{installed}" if installed else None]
            return inferred(
                "drift", [library, name], f"{library} says that it needs {needed}.", fix
            )
    if _REMOVED.search(failure.message) and library in main_names():
        stated = _REMOVED_IN.search(failure.message)
        version = stated["version"] if stated else installed
        caller = frame.package if (frame := failure.last_frame_outside([library])) else None
        explanation = f"The error shows that {caller or 'this code'} needs an older {library}."
        explanation += "" if stated else " You may have to go back more than one release."
        fix = [f"{library}<{version}" if version else None]
        return inferred("drift", [caller, library], explanation, fix)
    return None


def pip_conflicts(log: Log) -> Iterator[Finding]:
    """A finding for each conflict that pip reports between two packages in the catalogue."""
    for found in _CONFLICT.finditer(log.other_lines):
        caller, name = canonicalize_name(found["caller"]), canonicalize_name(found["name"])
        if caller in main_names() and name in main_names():
            fix = name + found["bounds"]
            yield inferred("drift", [caller, name], f"pip says that {caller} needs {fix}.", [fix])
