"""Findings from errors in which a library itself says which version is wanted, or has changed."""

import re

from packaging.utils import canonicalize_name

from rlharness.knowledge.base import Knowledge
from rlharness.knowledge.diagnosis.failure import AnalysedFailure
from rlharness.knowledge.diagnosis.installation import Installation
from rlharness.knowledge.diagnosis.sources.findings import guessed, inferred
from rlharness.knowledge.diagnosis.sources.source_errors import SAYS_IT_CHANGED, first_to_raise
from rlharness.model.results import Finding
from rlharness.packages.distributions import base_name, is_known

_NAME, _VERSION = r"`?(?P<name>[A-Za-z][\w-]{1,40})`?", r"v?(?P<version>\d+(?:\.\d+)+)"
_WANTED = [
    rf"(?:requires?|needs?|upgrade|install|update|[Ee]xpected) {_NAME}(?: to)?(?: version)? ?"
    rf"(?P<operator>[<>]=?|==|at least) ?{_VERSION}",
    rf"{_NAME}(?: version)? {_VERSION} or (?:newer|higher|later|above|greater)",
    rf"requires version '{_VERSION}' or newer of '{_NAME}'",
    rf"{_NAME}(?P<operator>[<>]=?|==){_VERSION}\S* is required",
]
_CHANGED_IN = [
    rf"(?:removed|dropped|renamed|changed) (?:in|since|as of) (?:[A-Za-z]+ ){{0,2}}{_VERSION}",
    rf"\b(?:[Ii]n|[Ss]ince|[Aa]s of|[Ss]tarting (?:from|with|in)) [A-Za-z]+ {_VERSION},? "
    r"(?:we (?:changed|removed)|[^.]{0,60}(?:no longer|was removed|has been removed))",
]
_GO_BACK = re.compile(rf"[Dd]owngrade to (?:version )?{_VERSION}")
_SPOKEN_NAMES = {"pytorch": "torch"}


def version_named_in_error(
    failure: AnalysedFailure, installation: Installation, knowledge: Knowledge
) -> Finding | None:
    """A finding if a library's error says which version it needs, or in which one it changed."""
    library = failure.raised_by
    for found in filter(None, (re.search(form, failure.message) for form in _WANTED)):
        name = _package_called(found["name"])
        if name != library and (is_known(name) or name in installation.packages):
            operator = (found.groupdict().get("operator") or ">=").replace("at least", ">=")
            needed = f"{name}{operator}{found['version']}"
            if library is None:
                return guessed([name], f"The error asks for {needed}.", [needed])
            explanation = f"{library} says that it needs {needed}."
            first = first_to_raise(failure, installation, knowledge)
            fix = [needed, f"{library}<{first.version}" if first else None]
            return inferred("drift", [library, name], explanation, fix)
    if library is None:
        return _change_without_frames(failure.message)
    for found in _GO_BACK.finditer(failure.message):
        explanation = f"{library} says to go back to its release {found['version']}."
        return inferred("drift", [library], explanation, [f"{library}<={found['version']}"])
    for found in filter(None, (re.search(form, failure.message) for form in _CHANGED_IN)):
        if not re.search(r"will be $", failure.message[: found.start()]):
            caller = _caller(failure, library)
            explanation = f"The error says that {library} changed this in {found['version']}."
            return inferred(
                "drift", [caller, library], explanation, [f"{library}<{found['version']}"]
            )
    return None


def _package_called(word: str) -> str:
    return base_name(_SPOKEN_NAMES.get(name := canonicalize_name(word), name))


def _change_without_frames(message: str) -> Finding | None:
    """Such as "was removed in SciPy 1.14", where the message must name the package too."""
    for found in filter(None, (re.search(form, message) for form in _CHANGED_IN)):
        named = [name for name in map(_package_called, found[0].split()) if is_known(name)]
        if named and not message[: found.start()].endswith("will be "):
            explanation = f"The error says that {named[0]} changed this in {found['version']}."
            return guessed(named[:1], explanation, [f"{named[0]}<{found['version']}"])
    return None


def removal_of_unknown_date(failure: AnalysedFailure) -> Finding | None:
    """The error says that something is gone, and nothing shows since when."""
    if not (library := failure.raised_by) or not SAYS_IT_CHANGED.search(failure.message):
        return None
    caller = _caller(failure, library)
    explanation = f"The error shows that {caller or 'this code'} needs an older {library}."
    return guessed([caller, library], explanation, [])


def _caller(failure: AnalysedFailure, library: str) -> str | None:
    return frame.package if (frame := failure.last_frame_outside([library])) else None
