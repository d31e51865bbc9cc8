"""Findings for an installation that failed, from what pip or uv printed."""

import re
from collections.abc import Iterator
from contextlib import suppress

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from rlharness.knowledge.diagnosis.installation import Installation
from rlharness.knowledge.diagnosis.sources.declared import spelt
from rlharness.knowledge.diagnosis.sources.findings import inferred
from rlharness.logs.tracebacks import Log
from rlharness.model.results import Finding
from rlharness.packages.distributions import is_known
from rlharness.packages.releases import DatedRelease, closest, version_of

_NAME, _VERSION = r"[A-Za-z0-9][\w.-]{0,80}", r"\d[\w.+]{0,40}"
_BOUND = r"(?:[<>]=?|[=!~]=)\d[\w.*+]*"
_WANTED = rf"{_NAME}(?:\[[\w,-]*\])?(?:{_BOUND}(?:(?:,| and ){_BOUND})*)?"
_CONFLICT = re.compile(
    rf"^(?:ERROR: )?(?P<caller>{_NAME}) \d\S* (?:requires|has requirement) (?P<wanted>{_WANTED})"
    r"(?:;.*)?, but you(?:'ll)? have",
    re.MULTILINE,
)
# pkg_resources checks the same when a program starts.
_REFUSED = re.compile(
    rf"VersionConflict: \(.*Requirement\.parse\('(?P<wanted>{_WANTED})[^']*'\)"
    rf"(?:, \{{'(?P<caller>{_NAME})')?"
)
_INVALID = re.compile(rf"Ignoring version ({_VERSION}) of ({_NAME}) since it has invalid metadata")
_NOT_FOUND = re.compile(
    rf"(?:satisfies the requirement|No matching distribution found for|there is no version of)"
    rf" (?P<wanted>{_WANTED})(?:.*?\(from (?P<caller>{_NAME})[^:()]*\))?"
    r"(?:.*\(from versions: (?P<offered>[^)]*)\))?"
)
_DEMAND = re.compile(
    rf"^(?:The user requested|(?P<caller>{_NAME})\S* {_VERSION} depends on) (?P<wanted>{_WANTED})",
    re.MULTILINE,
)
_NOT_BUILT = re.compile(
    rf"(?:Failed building wheel for|Could not build wheels for|Failed to build `?)\s?({_NAME})"
    r"|metadata-generation-failed|Getting requirements to build wheel did not run"
)
_SOURCE_ARCHIVE = re.compile(rf"\b({_NAME}?)-(\d[\w.]*?)\.(?:tar\.gz|zip)\b")
_NO_NETWORK = re.compile(r"Retrying \(Retry|NewConnectionError|SSLError|ProxyError")
_PYTHON = re.compile(r"-cp3(\d+)-(?!abi3)|cpython-3(\d+)|[Pp]ython-?3\.?(\d{1,2})\b")


def pip_conflicts(log: Log) -> Iterator[Finding]:
    """A finding for each conflict that pip reports between two well-known packages."""
    for found in _CONFLICT.finditer(log.other_lines):
        caller, wanted = canonicalize_name(found["caller"]), _parsed(found["wanted"])
        if wanted and is_known(caller) and is_known(wanted.name):
            fix = spelt(wanted.name, wanted.specifier)
            explanation = f"pip says that {caller} needs {fix}."
            yield inferred("drift", [caller, wanted.name], explanation, [fix])


def explain_failed_install(log: Log, installation: Installation) -> Finding | None:
    text = log.other_lines
    if invalid := _INVALID.search(text):
        return _invalid_metadata(canonicalize_name(invalid[2]), invalid[1])
    if (refused := _REFUSED.search(log.text)) and (wanted := _parsed(refused["wanted"])):
        caller = canonicalize_name(refused["caller"]) if refused["caller"] else None
        fix = spelt(wanted.name, wanted.specifier)
        why = f"{caller or 'This program'} refuses to start without {fix}."
        return inferred("drift", [caller, wanted.name], why, [fix])
    if "conflict is caused by" in text:
        return _unresolvable(text)
    if (found := _NOT_FOUND.search(text)) and (wanted := _parsed(found["wanted"])):
        if _NO_NETWORK.search(text) and not version_of((found["offered"] or "").split(",")[0]):
            why = (
                "pip could not reach the index. Check the network, the proxy and its certificates."
            )
            return inferred("setup", [], why)
        return _not_found(wanted, found, installation, _python(log, installation))
    return None


def explain_failed_build(log: Log, installation: Installation) -> Finding | None:
    """A release that was built from source only because it has no wheel for this Python."""
    python, failed = _python(log, installation), _NOT_BUILT.search(log.other_lines)
    built = {canonicalize_name(name): text for name, text in _SOURCE_ARCHIVE.findall(log.text)}
    if not (failed and built and python):
        return None
    name = canonicalize_name(failed[1] or [*built][-1])
    releases, version = installation.releases(name), version_of(built.get(name, ""))
    asked = next((one for one in releases if one.version == version), None)
    usable = [one for one in releases if python in one.wheels and one.is_ordinary]
    if not asked or not asked.wheels or python in asked.wheels or not usable:
        return None
    explanation = (
        f"{name} {version} has no wheel for Python {python}, so it was built from its source. "
        f"{_pythons_of([asked])}"
    )
    fix = _toward(name, usable, SpecifierSet(f"=={version}"))
    return inferred("drift", [name], explanation, [fix], f"the releases of {name}")


def _parsed(text: str) -> Requirement | None:
    with suppress(InvalidRequirement):
        wanted = Requirement(text.replace(" and ", ",").rstrip("."))
        wanted.name = canonicalize_name(wanted.name)
        return wanted
    return None


def _python(log: Log, installation: Installation) -> str | None:
    named = _PYTHON.search(log.text)
    return installation.python_minor or (named and f"3.{named[named.lastindex or 0]}")


def _invalid_metadata(package: str, version: str) -> Finding:
    explanation = (
        f"{package} {version} writes one of its requirements in a form that pip has refused "
        "since 24.1."
    )
    newer = f"{package}>{version}" if version_of(version) and "+" not in version else None
    return inferred("drift", [package, "pip"], explanation, ["pip<24.1", newer])


def _unresolvable(text: str) -> Finding | None:
    """Two demands on one package. A library's goes first, as the user can change their own."""
    demands: dict[str, dict[str | None, Requirement]] = {}
    for found in _DEMAND.finditer(text):
        if (wanted := _parsed(found["wanted"])) and wanted.specifier:
            caller = canonicalize_name(found["caller"]) if found["caller"] else None
            demands.setdefault(wanted.name, {}).setdefault(caller, wanted)
    if not demands:
        return None
    name = max(demands, key=lambda one: len(demands[one]))
    rivals = sorted(demands[name].items(), key=lambda pair: pair[0] is None)
    asked = [f"{who or 'your list'} asks for {spelt(name, one.specifier)}" for who, one in rivals]
    explanation = f"No release of {name} suits all: {'; '.join(asked[:4])}. One must give way."
    fix = [spelt(name, one.specifier) for _, one in rivals[:3]]
    return inferred("drift", [*(who for who, _ in rivals[:2]), name], explanation, fix)


def _not_found(
    wanted: Requirement, found: re.Match[str], installation: Installation, python: str | None
) -> Finding | None:
    name, bounds = wanted.name, wanted.specifier
    caller = (
        canonicalize_name(found["caller"]) if found["caller"] not in (None, "versions") else None
    )
    if "+" in str(bounds):
        why = (
            f"PyPI has no builds such as {wanted}. Add the index of its makers, or drop the `+...`."
        )
        return inferred("setup", [name], why)
    if bounds.prereleases or any(f"{x.version} Requires-Python" in found.string for x in bounds):
        why = f"{wanted} is either unreleased, or for another Python than this one."
        return inferred("setup", [name], why)
    releases = installation.releases(name)
    if found["offered"] == "" and releases:  # from 19.1 on, pip writes "none"
        why = f"This pip is too old to know the kinds of wheel that {name} has."
        return inferred("drift", ["pip", name], why, ["pip>=20.3"])
    offered = set(filter(None, map(version_of, (found["offered"] or "").split(", "))))
    usable = [
        one for one in releases if one.is_ordinary and (one.version in offered or not offered)
    ]
    usable = [one for one in usable if not python or one.is_built_for(python)]
    usable = usable or [DatedRelease(one, releases[0].day) for one in sorted(offered) if releases]
    asked = [one for one in releases if one.version in bounds and not one.deleted]
    if found["offered"] == "none" or not usable or any(one.version in bounds for one in usable):
        if not releases:
            return None
        why = (
            f"pip found no build of {wanted} for this Python and this system. {_pythons_of(asked)}"
        )
        return inferred("setup", [name], why.strip())
    problem = "has no build for this Python or this system" if asked else "is not on PyPI"
    explanation = (
        f"{wanted}, which {caller or 'your list'} asks for, {problem}. {_pythons_of(asked)}"
    )
    fix, source = _toward(name, usable, bounds), f"the releases of {name}"
    return inferred("drift", [caller, name], explanation.strip(), [fix], source)


def _toward(name: str, usable: list[DatedRelease], bounds: SpecifierSet) -> str | None:
    """A bound that admits the usable releases on the side of the nearest one."""
    nearest, named = closest(usable, bounds), [version_of(x.version.rstrip(".*")) for x in bounds]
    if not nearest or not (versions := [one for one in named if one]):
        return None
    return f"{name}{'>=' if nearest.version > min(versions) else '<='}{nearest.version}"


def _pythons_of(releases: list[DatedRelease]) -> str:
    ranges = [one.python_range for one in releases if one.python_range[1]]
    if not ranges:
        return ""
    oldest, newest = min(low for low, _ in ranges), max(high for _, high in ranges)
    limit = f"3.{oldest} or later" if newest > 20 else f"3.{oldest} to 3.{newest}"
    return f"It is built for Python {limit}."
