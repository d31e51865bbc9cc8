"""Errors in which a library, or pip, itself says which version is wanted."""

import re
from collections.abc import Iterator

from packaging.utils import canonicalize_name

from rlharness.diagnosis.installation import Installation
from rlharness.diagnosis.places import last_outside, places
from rlharness.logs.tracebacks import Failure, Log
from rlharness.model.results import Finding
from rlharness.packages.catalogue import main_names

_NAME, _VERSION = r"`?(?P<name>[A-Za-z][\w-]{1,40})`?", r"v?(?P<version>\d+(?:\.\d+)+)"
_WANTED = [
    rf"(?:requires?|needs?|upgrade) {_NAME}(?: to)?(?: version)? ?(?:>=|at least) ?{_VERSION}",
    rf"{_NAME}(?: version)? {_VERSION} or (?:newer|higher|later|above|greater)",
]
_RETIRED = re.compile(r"(?:has|have) been (?:removed|deprecated)|was removed|no longer support")
_RETIRED_IN = re.compile(rf"removed in (?:[A-Za-z]+ )?(?:version )?{_VERSION}")
_BOUND = r"(?:[<>]=?|[=!~]=)\d+(?:\.\d+)*"
_CONFLICT = re.compile(
    rf"^(?:ERROR: )?(?P<caller>[\w.-]+) \d\S* (?:requires|has requirement) (?P<name>[\w.-]+)"
    rf"(?P<bounds>{_BOUND}(?:,{_BOUND})*)(?:;.*)?, but you(?:'ll)? have \S+ (?P<version>\S*\d)",
    re.MULTILINE,
)


def from_message(failure: Failure, installation: Installation) -> Finding | None:
    raiser = places(failure)[-1].package if places(failure) else None
    if raiser is None:
        return None
    for found in filter(None, (re.search(form, failure.message) for form in _WANTED)):
        if (name := main_names().get(canonicalize_name(found["name"]))) and name != raiser:
            fix = [f"{name}>={found['version']}"]
            fix += [f"{raiser}<{have}"] if (have := installation.version(raiser)) else []
            return _finding([raiser, name], fix, f"{raiser} says that it needs {fix[0]}.")
    if _RETIRED.search(failure.message) and raiser in main_names():
        when = _RETIRED_IN.search(failure.message)
        version = when["version"] if when else installation.version(raiser)
        caller = (place := last_outside(failure, [raiser])) and place.package
        return _finding(
            [caller, raiser] if caller else [raiser],
            [f"{raiser}<{version}"] if version else [],
            f"{caller or 'This code'} was written for an older {raiser}, as the error says."
            + ("" if when else " It may take more than one step back."),
        )
    return None


def pip_conflicts(log: Log) -> Iterator[Finding]:
    """Of those that pip reports after an install, the ones between packages that matter here."""
    for found in _CONFLICT.finditer(log.other_lines):
        caller, name = canonicalize_name(found["caller"]), canonicalize_name(found["name"])
        if caller in main_names() and name in main_names():
            fix = name + found["bounds"]
            yield _finding([caller, name], [fix], f"pip says that {caller} needs {fix}.")


def _finding(packages: list[str], fix: list[str], explanation: str) -> Finding:
    return Finding(
        kind="drift", packages=packages, fix=fix, confidence="inferred", explanation=explanation
    )
