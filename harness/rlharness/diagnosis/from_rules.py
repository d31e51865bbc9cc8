"""Findings from the rules."""

from collections.abc import Iterable, Iterator

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from rlharness.diagnosis.bounds import at_least, first_after
from rlharness.diagnosis.cuda import cuda_major
from rlharness.diagnosis.installation import Installation
from rlharness.diagnosis.pairs import pair_fixes
from rlharness.diagnosis.places import last_outside
from rlharness.knowledge.proofs import is_proven
from rlharness.logs.signatures import Sighting, find_in
from rlharness.logs.tracebacks import Failure, Log
from rlharness.model.results import Finding
from rlharness.model.rules import Rule, fill
from rlharness.packages.catalogue import catalogue

CALLER = "${caller}"
_WHOLE_LIST = 15
_UNLISTED = ("setuptools", "pip", "wheel")


def rules_in(
    log: Log, rules: Iterable[Rule], installation: Installation
) -> Iterator[tuple[Failure | None, Finding]]:
    """Those whose signature shows, unless the versions say otherwise. The narrowest first."""
    for rule in sorted(rules, key=lambda rule: (-len(rule.signature), not rule.clash)):
        if sighting := find_in(rule, log):
            stated = installation.changed(_stated_versions(sighting))
            if False not in map(stated.meets, rule.clash) and not _is_absent(
                rule, sighting, stated
            ):
                failure = sighting.failure
                with_frames = (
                    failure if failure and failure.frames else next(iter(log.failures), None)
                )
                cuda = cuda_major(log.text, installation)
                values = ({"cuda": cuda} if cuda else {}) | sighting.values
                yield failure, _finding(rule, values, with_frames, stated)


def _is_absent(rule: Rule, sighting: Sighting, installation: Installation) -> bool:
    """A whole list has none of the rule's packages. pip freeze leaves setuptools out."""
    named = [name for name in rule.packages if "${" not in name]
    is_whole = len(installation.packages) >= _WHOLE_LIST
    could_be_there = any(installation.name_of(name) or name in _UNLISTED for name in named)
    return bool(named and sighting.failure) and is_whole and not could_be_there


def certain_rules(rules: Iterable[Rule], installation: Installation) -> Iterator[Finding]:
    for rule in rules:
        if rule.certain and all(map(installation.meets, rule.clash)):
            yield _finding(rule, {}, None, installation)


def _stated_versions(sighting: Sighting) -> dict[str, str]:
    """A group that is named after a package holds its installed version."""
    named = {canonicalize_name(name): text for name, text in sighting.values.items()}
    return {name: text for name, text in named.items() if name in catalogue()}


def _finding(
    rule: Rule, values: dict[str, str], failure: Failure | None, installation: Installation
) -> Finding:
    place = failure and last_outside(failure, rule.packages)
    caller = place.package if place else None
    # Only a version may pass from the log into a command.
    versions = {name: text for name, text in values.items() if _is_version(text)}
    packages = [
        (caller or name) if name == CALLER else fill(name, versions) for name in rule.packages
    ]
    fix = [one for one in (fill(fix, versions) for fix in rule.fix) if "${" not in one]
    if rule.paired and "${" not in packages[0]:
        fix += pair_fixes(packages[0], packages[1], installation)
    if caller and rule.adapted_after and (adapted := first_after(caller, rule.adapted_after)):
        installed = installation.version(caller)
        is_later = installed is not None and installed >= adapted.number()
        fix.append(f"{caller}>{installed}" if is_later else at_least(caller, adapted))
    return Finding(
        kind=rule.kind,
        packages=[name for name in packages if "${" not in name],
        fix=fix,
        confidence="proven" if is_proven(rule) else "reported",
        rule=rule.id,
        explanation=fill(rule.explanation, {"caller": caller or "This code", **values}),
        source=rule.source,
    )


def _is_version(text: str) -> bool:
    try:
        return Version(text).local is None
    except InvalidVersion:
        return False
