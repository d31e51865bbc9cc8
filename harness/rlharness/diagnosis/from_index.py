"""Exact bounds, for a name that came or went in an indexed package."""

from difflib import get_close_matches

from rlharness.diagnosis.bounds import (
    at_least,
    below,
    first_after,
    indexed,
    installed_bit,
    runs,
    union,
)
from rlharness.diagnosis.installation import Installation
from rlharness.diagnosis.lookup import Entry, look_up, uses_of
from rlharness.diagnosis.places import Place, culprit, places
from rlharness.diagnosis.symptoms import Missing, missing_in
from rlharness.knowledge.api_history import Mask, history, mentions
from rlharness.logs.tracebacks import Failure, Frame
from rlharness.model.results import Finding
from rlharness.packages.catalogue import Release, catalogue

SOURCE = "the index of releases"
UNRELEASED = "It is a slip, or is written for unreleased code."


def from_index(failure: Failure, installation: Installation) -> Finding | None:
    missing = missing_in(failure)
    entry = missing and look_up(missing, failure, installation)
    if not missing or not entry:
        return None
    if _is_older_than_index(entry.package, installation):
        return None
    place = culprit(failure) or _listed_user(missing, entry, installation)
    is_other_library = bool(place and place.package not in (None, entry.package))
    if not entry.having:
        return None if place and place.package else _never_there(missing, entry)
    if place and place.package == entry.package and _is_own_import(place):
        return _damaged(missing, entry, installation)
    if suspects := _suspects(entry, failure, installation):
        return name_clash(
            entry, suspects, missing, place if is_other_library else None, installation
        )
    has_changed = entry.could_lack & ((1 << len(indexed(entry.package))) - 1)
    return None if is_other_library and has_changed else _damaged(missing, entry, installation)


def _is_older_than_index(package: str, installation: Installation) -> bool:
    oldest, version = indexed(package)[0], installation.version(package)
    if version is not None:
        return version < oldest.number()
    return not any(release.runs_on(installation.python) for release in indexed(package)) and bool(
        catalogue()[package].deleted
    )


def _listed_user(missing: Missing, entry: Entry, installation: Installation) -> Place | None:
    """With no frames to go by: an installed library that uses the name, on import for choice."""
    users = []
    for package in catalogue().keys() - {entry.package}:
        bit = installed_bit(package, installation)
        if bit is not None and mentions(package, missing.name):
            known = history(package)
            users += [
                (-(known.uses_on_import.get(spelling, 0) >> bit & 1), package, module)
                for spelling in uses_of(package, missing, entry.package)
                for module, using in known.uses[spelling].items()
                if using >> bit & 1
            ]
    return Place(*min(users)[1:], Frame("", "", "")) if users else None


def _is_own_import(place: Place) -> bool:
    return place.frame.function == "<module>" and ".examples." not in place.module


def _suspects(entry: Entry, failure: Failure, installation: Installation) -> Mask:
    """The releases that may be the installed one."""
    if (bit := installed_bit(entry.package, installation)) is not None:
        return 1 << bit & ~entry.having
    every = indexed(entry.package)
    suspects = ((1 << len(every)) - 1) & ~entry.having
    on_python = union(1 << bit for bit, one in enumerate(every) if one.runs_on(installation.python))
    modules = history(entry.package).modules
    in_frames = [modules[place.module] for place in places(failure) if place.module in modules]
    after_it = -1 << entry.having.bit_length() if "removed" in failure.message else -1
    for clue in (entry.could_lack, after_it, *in_frames, on_python):
        suspects = suspects & clue or suspects
    return suspects


def name_clash(
    entry: Entry, suspects: Mask, missing: Missing, caller: Place | None, installation: Installation
) -> Finding:
    owner, every = entry.package, indexed(entry.package)
    stretches = runs(entry.having)
    earlier = [run for run in stretches if suspects >> run.stop]
    run = earlier[-1] if earlier else stretches[0]
    went = every[run.stop] if earlier else None
    came = every[run.start] if suspects & ((1 << run.start) - 1) else None
    bounds = [f">={came.version}"] if came else []
    is_guess = installation.version(owner) is None  # so the bound must hold on either side
    bounds += (
        [f"<{every[run.stop].version}"] if (went or is_guess) and run.stop < len(every) else []
    )
    fix = [owner + ",".join(bounds)]
    fix += [at_least(owner, every[later.start]) for later in stretches if later.start > run.stop][
        :1
    ]
    story = [f"came in {owner} {came.version}"] if came else []
    story += [f"went in {owner} {went.version}"] if went else []
    explanation = f"{entry.label} {' and '.join(story)}"
    if version := installation.version(owner):
        explanation += f", and {version} is installed"
    if caller and caller.package:
        explanation += f". {installation.describe(caller.package)} uses it"
        fix += _caller_fix(caller, missing, owner, went, came, installation)
    return Finding(
        kind="drift",
        packages=[*filter(None, [caller and caller.package]), owner],
        fix=fix,
        confidence="inferred",
        explanation=f"{explanation}.",
        source=SOURCE,
    )


def _caller_fix(
    caller: Place,
    missing: Missing,
    owner: str,
    went: Release | None,
    came: Release | None,
    installation: Installation,
) -> list[str]:
    """The nearest of the caller's releases that do without the name."""
    package = caller.package or ""
    every, bit = indexed(package), installed_bit(package, installation)
    using = runs(_using(caller, uses_of(package, missing, owner)))
    fitting = [run for run in using if bit is None or bit in run]
    if run := fitting and fitting[-1 if went else 0]:
        if went:
            return [at_least(package, every[run.stop])] if run.stop < len(every) else []
        return [below(package, every[run.start])] if run.start else []
    change = went or came
    adapted = change and first_after(package, change.day)
    guess = adapted and (at_least if went else below)(package, adapted)
    if (version := installation.version(package)) and (not guess or installation.meets(guess)):
        return [f"{package}{'>' if went else '<'}{version}"]
    return [guess] if guess else []


def _using(caller: Place, spellings: list[str]) -> Mask:
    if not spellings:
        return 0
    known = history(caller.package or "")
    using = 0
    for spelling in spellings:
        by_module = known.uses[spelling]
        using |= by_module.get(caller.module, 0) | known.uses_on_import.get(spelling, 0)
        using |= union(by_module.values()) & ~known.modules.get(caller.module, 0)  # it moved
    return using


def _never_there(missing: Missing, entry: Entry) -> Finding | None:
    known = history(entry.package)
    if missing.scope not in known.names:
        return None
    names = " ".join(names for _, names in known.names[missing.scope]).split()
    close = get_close_matches(missing.name, names, n=1, cutoff=0.8)
    if not close and known.dynamic.get(missing.scope):
        return None
    guess = f"Is it {close[0]}?" if close else UNRELEASED
    return Finding(
        kind="code",
        packages=[entry.package],
        confidence="inferred",
        explanation=f"No indexed release of {entry.package} has {entry.label}. {guess}",
        source=SOURCE,
    )


def _damaged(missing: Missing, entry: Entry, installation: Installation) -> Finding:
    if missing.kind == "name" and missing.dotted in history(entry.package).modules:
        advice = f"It is a module: `import {missing.dotted}` before using it. If that fails too,"
    else:
        advice = "So this is not a matter of versions:"
    return Finding(
        kind="setup",
        packages=[entry.package],
        confidence="inferred",
        explanation=f"{installation.describe(entry.package)} should have {entry.label}. {advice} "
        "a file of yours may hide the package, another environment may be running, or the install "
        "is damaged. Reinstall it, and restart the notebook if you use one.",
        source=SOURCE,
    )
