"""Findings with exact versions, for a name that an indexed package added or removed."""

from rlharness.diagnosis.failure import AnalysedFailure, PackageFrame
from rlharness.diagnosis.installation import Installation
from rlharness.diagnosis.sources.findings import first_after, inferred
from rlharness.diagnosis.sources.name_owners import find_name
from rlharness.knowledge.api_history import ApiHistory, NameHistory, ReleaseSet, ranges_of, union
from rlharness.knowledge.base import Knowledge
from rlharness.logs.missing import Missing
from rlharness.model.results import Finding
from rlharness.packages.catalogue import catalogue
from rlharness.packages.releases import DatedRelease

_SOURCE = "the index of releases"


def explain_missing_name(
    failure: AnalysedFailure, installation: Installation, knowledge: Knowledge
) -> Finding | None:
    """A version clash, a typing mistake or a damaged install. None if the index cannot tell."""
    missing = failure.missing
    found = missing and find_name(missing, failure, installation, knowledge)
    if not missing or not found or _is_older_than_index(found.history, installation):
        return None
    owner = found.history.package
    caller = failure.caller or _installed_user(missing, owner, installation, knowledge)
    if not found.present:
        return None if caller and caller.package else _never_released(missing, found)
    if caller and caller.package == owner and _is_own_import(caller):
        return _damaged_install(missing, found, installation)
    other_library = caller if caller and caller.package not in (None, owner) else None
    if suspects := _possibly_installed(found, failure, installation):
        return name_clash(found, suspects, missing, other_library, installation, knowledge)
    if other_library and found.absent & found.history.all_releases:
        return None
    return _damaged_install(missing, found, installation)


def _is_older_than_index(history: ApiHistory, installation: Installation) -> bool:
    if version := installation.version(history.package):
        return version < history.releases[0].version
    none_runs = not any(release.runs_on(installation.python) for release in history.releases)
    return none_runs and bool(catalogue()[history.package].deleted)


def _installed_user(
    missing: Missing, owner: str, installation: Installation, knowledge: Knowledge
) -> PackageFrame | None:
    """For an error with no traceback: an installed library that uses the name, best on import."""
    users = []
    for package in catalogue().keys() - {owner}:
        history, version = knowledge.history(package), installation.version(package)
        if (
            version
            and (installed := history.release_set(version))
            and history.mentions(missing.name)
        ):
            users += [
                (not history.index.uses_on_import.get(spelling, 0) & installed, package, module)
                for spelling in history.spellings_of(missing, owner)
                for module, using in history.index.uses[spelling].items()
                if using & installed
            ]
    return PackageFrame(*min(users)[1:]) if users else None


def _is_own_import(caller: PackageFrame) -> bool:
    return caller.frame.function == "<module>" and ".examples." not in caller.module


def _possibly_installed(
    found: NameHistory, failure: AnalysedFailure, installation: Installation
) -> ReleaseSet:
    """The releases that lack the name and may be the installed one."""
    history, modules = found.history, found.history.index.modules
    if installed := history.release_set(installation.version(history.package)):
        return installed & ~found.present
    after_removal = -1 << found.present.bit_length() if "removed" in failure.message else -1
    with_frames = [modules[frame.module] for frame in failure.frames if frame.module in modules]
    numbered = enumerate(history.releases)
    on_python = union(1 << bit for bit, one in numbered if one.runs_on(installation.python))
    suspects = history.all_releases & ~found.present
    for clue in (found.absent, after_removal, *with_frames, on_python):
        suspects = suspects & clue or suspects  # a clue that would leave none is ignored
    return suspects


def name_clash(
    found: NameHistory,
    suspects: ReleaseSet,
    missing: Missing,
    caller: PackageFrame | None,
    installation: Installation,
    knowledge: Knowledge,
) -> Finding:
    """The finding for an installed release, one of `suspects`, that lacks a name.

    Its fixes move the owner to a release with the name, or `caller` to one that does not use it.
    """
    owner, releases = found.history.package, found.history.releases
    spans, version = ranges_of(found.present), installation.version(owner)
    earlier = [span for span in spans if suspects >> span.stop]
    span = earlier[-1] if earlier else spans[0]
    removed = releases[span.stop] if earlier else None
    added = releases[span.start] if suspects & ((1 << span.start) - 1) else None
    bounds = [f">={added.version}"] if added else []
    if (removed or not version) and span.stop < len(releases):  # an unknown version needs both
        bounds.append(f"<{releases[span.stop].version}")
    fix: list[str | None] = [owner + ",".join(bounds)]
    fix += [f"{owner}>={releases[one.start].version}" for one in spans if one.start > span.stop][:1]
    changes = [f"added in {owner} {added.version}"] if added else []
    changes += [f"removed in {owner} {removed.version}"] if removed else []
    explanation = f"{found.name} was {' and '.join(changes)}"
    explanation += f", and you have {owner} {version}." if version else "."
    if caller and caller.package:
        explanation += f" {installation.describe(caller.package)} uses it."
        history = knowledge.history(caller.package)
        using = history.releases_using(missing, owner, caller.module)
        fix.append(_move_caller(history, using, removed, added, installation))
    return inferred("drift", [caller.package if caller else None, owner], explanation, fix, _SOURCE)


def _move_caller(
    history: ApiHistory,
    using: ReleaseSet,
    removed: DatedRelease | None,
    added: DatedRelease | None,
    installation: Installation,
) -> str | None:
    """A requirement for the caller's nearest releases outside `using`, or else a guess by date."""
    package, releases = history.package, history.releases
    version = installation.version(package)
    installed = history.release_set(version)
    if spans := [
        one for one in ranges_of(using) if not installed or installed.bit_length() - 1 in one
    ]:
        start, stop = spans[0].start, spans[-1].stop
        if removed:
            return f"{package}>={releases[stop].version}" if stop < len(releases) else None
        return f"{package}<{releases[start].version}" if start else None
    change = removed or added
    adapted = change and first_after(package, change.day)
    guess = f"{package}{'>=' if removed else '<'}{adapted.version}" if adapted else None
    if version and (not guess or installation.meets(guess)):
        return f"{package}{'>' if removed else '<'}{version}"
    return guess


def _never_released(missing: Missing, found: NameHistory) -> Finding | None:
    history = found.history
    if missing.scope not in history.index.names:
        return None
    similar = history.similar_name(missing)
    if not similar and history.index.dynamic.get(missing.scope):
        return None
    advice = "Either the name is mistyped, or the code needs an unreleased version."
    advice = f"Did you mean {similar}?" if similar else advice
    explanation = f"No known release of {history.package} has {found.name}. {advice}"
    finding = inferred("code", [history.package], explanation, source=_SOURCE)
    if not similar:
        finding.maybe_unreleased = True
    return finding


def _damaged_install(missing: Missing, found: NameHistory, installation: Installation) -> Finding:
    package = found.history.package
    if missing.kind == "name" and missing.dotted in found.history.index.modules:
        advice = f"It is a module, so write `import {missing.dotted}` first. If that fails too,"
    else:
        advice = "So another version will not help. Instead,"
    explanation = (
        f"{installation.describe(package)} should have {found.name}. {advice} one of your files "
        "may have the same name as the package, the code may be running in another environment, "
        f"or the installation may be damaged. Reinstall {package}, and restart the notebook if "
        "you use one."
    )
    return inferred("setup", [package], explanation, source=_SOURCE)
