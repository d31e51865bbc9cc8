"""For errors never seen: which package called into which, and how far apart their releases lie."""

import re
from datetime import date, timedelta
from statistics import median_low

from rlharness.diagnosis.bounds import at_least, below, first_after, newest_on
from rlharness.diagnosis.installation import Installation
from rlharness.diagnosis.places import Place, culprit, last_outside, module_of, places
from rlharness.diagnosis.symptoms import Missing, called_module, holder, missing_in
from rlharness.logs.tracebacks import Failure
from rlharness.model.results import Finding
from rlharness.packages.catalogue import owner_of, releases

_FAR_APART = timedelta(days=180)
_SYMBOL = re.compile(r"(?P<path>\S+\.so\S*): undefined symbol: (?P<symbol>\w+)")
_BUILT_ON = {"tensorflow": "tensorflow|3tsl|absl|protobuf", "torch": "c10|torch|_ZN2at"}
_NEWER_PYTHON = re.compile(
    r"'(?:type|ABCMeta)' object is not subscriptable|operand type\(s\) for \|: '"
    r"|cannot import name '\w+' from 'typing'|module 'typing' has no attribute"
)
_CODE_ERRORS = {"TypeError", "AttributeError", "NameError", "NotImplementedError", "KeyError"}
_OWN_SLIPS = {
    *("NameError", "UnboundLocalError", "SyntaxError", "IndentationError", "ZeroDivisionError"),
    *("FileNotFoundError", "AssertionError", "IndexError", "RecursionError"),
}


def infer_clash(failure: Failure, installation: Installation) -> Finding | None:
    """Only a failure between two libraries counts: one with the user's code in it may be theirs."""
    if symbol := _SYMBOL.search(failure.message):
        caller = module_of(symbol["path"])[0]
        owners = [name for name, mark in _BUILT_ON.items() if re.search(mark, symbol["symbol"])]
        if caller and owners and caller != owners[0]:
            return _by_dates(caller, owners[0], "was compiled against another", installation)
    place = culprit(failure)
    if place is None or place.package is None:
        return None
    is_new_syntax = failure.type == "SyntaxError" and installation.meets("python<3.10")
    if (is_new_syntax or _NEWER_PYTHON.search(failure.message)) and _is_run_on_import(place):
        return _needs_newer_python(place.package, installation)
    missing = missing_in(failure)
    owner = missing and _owner(missing, failure, installation)
    if missing and owner and owner != place.package:
        wanted = f"{missing.scope}()" if missing.kind == "arguments" else missing.dotted
        return _by_dates(place.package, owner, f"expects {wanted} of another", installation)
    return _on_import(failure, place.package, installation)


def _is_run_on_import(place: Place) -> bool:
    """The body of a module, or of a class."""
    return place.frame.function == "<module>" or place.frame.function[0].isupper()


def _needs_newer_python(package: str, installation: Installation) -> Finding:
    """If the version is not known, it is the one that pip picks: the last that claims to run."""
    claiming = [one for one in releases(package) if one.runs_on(installation.python)]
    last = claiming[-1].version if claiming and installation.python else None
    version = installation.version(package) or last
    return Finding(
        kind="drift",
        packages=[package],
        fix=[f"{package}<{version}"] if version else [],
        confidence="inferred",
        explanation=f"{installation.describe(package)} is written for a newer Python than it "
        "says. Go back a release or more, or use a newer Python.",
    )


def _owner(missing: Missing, failure: Failure, installation: Installation) -> str | None:
    is_call = missing.kind in ("keyword", "arguments")
    is_importing = any(one.package == "jax" and _is_run_on_import(one) for one in places(failure))
    if is_importing and "incompatible function arguments" in failure.message:
        return "jaxlib"  # the wording of its compiled functions
    if is_call or missing.kind == "member":
        # Without a module to show for it, the object may be one that the user passed in.
        module = called_module(failure, missing.scope) if is_call else holder(failure, missing)
        return owner_of(module) if module else None
    root = missing.scope.partition(".")[0].replace("_", "-").lower()
    return owner_of(missing.scope) or installation.name_of(root)


def _on_import(failure: Failure, owner: str, installation: Installation) -> Finding | None:
    """No data of the user's reaches a library while it is being imported."""
    caller = last_outside(failure, [owner])
    if failure.type not in _CODE_ERRORS or caller is None or caller.package is None:
        return None
    own = [place for place in places(failure) if place.package == caller.package]
    after = places(failure)[places(failure).index(caller) :]
    if not any(place.frame.function == "<module>" for place in own):
        return None
    if any(place.frame.function == "<module>" for place in after[1:]):
        return None  # the owner fails by itself
    theirs, ours = installation.release(caller.package), installation.release(owner)
    if theirs and ours and abs(theirs.day - ours.day) < _FAR_APART / 2:
        return None
    return _by_dates(caller.package, owner, "cannot be imported with this", installation)


def _by_dates(caller: str, owner: str, complaint: str, installation: Installation) -> Finding:
    theirs, ours = installation.release(caller), installation.release(owner)
    explanation = f"{installation.describe(caller)} {complaint} {owner}."
    if ours:
        written = theirs.day if theirs else _typical_day(installation, owner)
        is_too_old = bool(written and written > ours.day + (not theirs) * _FAR_APART)
        fix = _contemporaries(caller, owner, written if theirs else None, ours.day, is_too_old)
        fix.append(f"{owner}{'>' if is_too_old else '<'}{installation.version(owner)}")
        explanation += f" {owner} {ours.version} is of {ours.day:%B %Y}"
        explanation += f" and {caller} of {theirs.day:%B %Y}" if theirs else ""
        explanation += f": it is probably too {'old' if is_too_old else 'new'}."
        explanation += " The first fix is the surest." * (len(fix) > 1)
    elif version := installation.version(owner):
        fix = [f"{owner}<{version}"]
        explanation += f" Names go more often than they come, so {version} is probably too new."
    elif theirs:
        oldest, too_new = newest_on(owner, theirs.day - _FAR_APART), first_after(owner, theirs.day)
        bounds = [f">={oldest.version}"] if oldest else []
        bounds += [f"<{too_new.version}"] if too_new else []
        fix = [owner + ",".join(bounds)] if bounds else []
        fix.append(f"{caller}>{installation.version(caller)}")
        explanation += f" It is of {theirs.day:%B %Y}: try the {owner} of that time, or upgrade it."
    else:
        fix = []
        explanation += " Give the package list too, to learn which of them to move."
    return Finding(
        kind="drift",
        packages=[caller, owner],
        fix=fix,
        confidence="inferred",
        explanation=explanation,
    )


def _contemporaries(
    caller: str, owner: str, written: date | None, released: date, is_too_old: bool
) -> list[str]:
    """Move either package to the other's time."""
    adapted = first_after(caller, released if is_too_old else released - timedelta(days=1))
    if is_too_old:
        match = written and newest_on(owner, written)
        fix = [match and at_least(owner, match), adapted and below(caller, adapted)]
    else:
        match = written and first_after(owner, written)
        fix = [match and below(owner, match), adapted and at_least(caller, adapted)]
    return [one for one in fix if one]


def _typical_day(installation: Installation, apart_from: str) -> date | None:
    others = [installation.release(name) for name in installation.packages if name != apart_from]
    days = [release.day for release in others if release]
    return median_low(days) if days else None


def not_a_clash(failure: Failure, installation: Installation) -> Finding | None:
    """The two plain causes that are left once drift is ruled out."""
    missing, place = missing_in(failure), culprit(failure)
    if missing and missing.kind == "module" and not owner_of(missing.scope):
        package = owner_of(missing.dotted)
        if package and installation.name_of(package):
            advice = f"The list has {package}, so another interpreter than its own ran the code."
        elif package:
            advice = f"It comes with the package {package}."
        else:
            advice = "Look up which package provides it: a package of that name may be another's."
        return Finding(
            kind="setup",
            packages=[package] if package else [],
            fix=[package] if package and not installation.name_of(package) else [],
            confidence="inferred",
            explanation=f"{missing.dotted} is not installed, or not on the path. {advice}",
        )
    if place and place.package is None and failure.type in _OWN_SLIPS:
        where = f"{place.frame.path}, line {place.frame.number}"
        explanation = f"Your own code raised this {failure.type}, at {where}."
        return Finding(kind="code", confidence="inferred", explanation=explanation)
    return None
