"""Findings with exact versions, for a name that an indexed package added or removed."""

from rlharness.knowledge.api_history import ApiHistory, NameHistory
from rlharness.knowledge.base import Knowledge
from rlharness.knowledge.diagnosis.failure import AnalysedFailure, PackageFrame
from rlharness.knowledge.diagnosis.installation import Installation
from rlharness.knowledge.diagnosis.sources.findings import inferred
from rlharness.knowledge.diagnosis.sources.name_clashes import (
    name_clash,
    possibly_installed,
    uses_in_index,
    uses_in_source,
)
from rlharness.knowledge.diagnosis.sources.name_owners import find_name
from rlharness.logs.missing import Missing
from rlharness.model.results import Finding
from rlharness.packages.catalogue import catalogue, owner_of

SOURCE = "the index of releases"


def explain_missing_name(
    failure: AnalysedFailure, installation: Installation, knowledge: Knowledge
) -> Finding | None:
    """A version clash, a typing mistake or a damaged install. None if the index cannot tell."""
    missing = failure.missing
    found = missing and find_name(missing, failure, installation, knowledge)
    if not missing or not found:
        return None
    history = knowledge.history(owner := found.history.package)
    if _is_outside_index(history, installation):
        return None
    caller = failure.caller or _installed_user(missing, owner, installation, knowledge)
    if not found.present:
        return None if caller and caller.package else _never_released(missing, found, history)
    if caller and caller.package == owner and _is_own_import(caller):
        return _damaged_install(missing, found, history, installation)
    library = caller if caller and caller.package not in (None, owner) else None
    modules = history.index.modules
    with_frames = [modules[frame.module] for frame in failure.frames if frame.module in modules]
    if suspects := possibly_installed(found, failure, installation, with_frames):
        uses = library and uses_in_index(library, missing, owner, knowledge)
        if library and uses and not uses.includes_installed(installation):
            uses = uses_in_source(library, missing.name, installation, knowledge) or uses
        finding = name_clash(found, suspects, uses, installation, SOURCE)
        if not (uses and uses.using) and _rests_on_a_name(missing, failure, owner, installation):
            finding.guess = True
        return finding
    if library and found.absent & history.all_releases:
        return None
    return _damaged_install(missing, found, history, installation)


def _rests_on_a_name(
    missing: Missing, failure: AnalysedFailure, owner: str, installation: Installation
) -> bool:
    """Whether only the name of a class or a function points to the owner. Others may share it."""
    is_seen = missing.module_in_source or owner in failure.packages or installation.name_of(owner)
    return missing.kind in ("keyword", "member") and not (is_seen or owner_of(missing.scope))


def _is_outside_index(history: ApiHistory, installation: Installation) -> bool:
    if version := installation.likely_version(history.package):
        is_newer = installation.published and version > history.releases[-1].version
        return bool(is_newer) or version < history.releases[0].version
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


def _never_released(missing: Missing, found: NameHistory, history: ApiHistory) -> Finding | None:
    if missing.scope not in history.index.names:
        return None
    similar = history.similar_name(missing)
    if not similar and history.index.dynamic.get(missing.scope):
        return None
    advice = "Either the name is mistyped, or the code needs an unreleased version."
    advice = f"Did you mean {similar}?" if similar else advice
    explanation = f"No known release of {history.package} has {found.name}. {advice}"
    finding = inferred("code", [history.package], explanation, source=SOURCE)
    if not similar:
        finding.maybe_unreleased = True
    return finding


def _damaged_install(
    missing: Missing, found: NameHistory, history: ApiHistory, installation: Installation
) -> Finding:
    package = history.package
    if missing.kind == "name" and missing.dotted in history.index.modules:
        advice = f"It is a module, so write `import {missing.dotted}` first. If that fails too,"
    else:
        advice = "So another version will not help. Instead,"
    explanation = (
        f"{installation.describe(package)} should have {found.name}. {advice} one of your files "
        "may have the same name as the package, the code may be running in another environment, "
        f"or the installation may be damaged. Reinstall {package}, and restart the notebook if "
        "you use one."
    )
    return inferred("setup", [package], explanation, source=SOURCE)
