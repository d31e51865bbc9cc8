"""Look a missing name up in the index: whose is it, and which releases have it?"""

from typing import NamedTuple

from rlharness.diagnosis.bounds import installed_bit, runs, union
from rlharness.diagnosis.installation import Installation
from rlharness.diagnosis.places import culprit, places
from rlharness.diagnosis.symptoms import Missing, called_module
from rlharness.knowledge.api_history import History, Mask, history, mentions
from rlharness.logs.tracebacks import Failure
from rlharness.packages.catalogue import catalogue, owner_of


class Entry(NamedTuple):
    package: str
    having: Mask  # empty if no release has it
    could_lack: Mask  # the releases in which its absence would give this very error
    label: str


def look_up(missing: Missing, failure: Failure, installation: Installation) -> Entry | None:
    if missing.kind in ("member", "keyword", "arguments"):
        return _detail(missing, failure, installation) if missing.name else None
    package = owner_of(missing.dotted)
    if package is None or not catalogue()[package].is_indexed:
        return None
    if owner_of(missing.scope) is None:
        return None  # the package itself is missing
    known = history(package)
    if missing.kind == "module":
        inside = f"{missing.dotted}."
        masks = [mask for name, mask in known.modules.items() if f"{name}.".startswith(inside)]
        having = union(masks)
    else:
        having = known.having(missing.scope, missing.name)
        # A __getattr__ that came just as the name went, and then went too, was serving it.
        for run in runs(known.dynamic.get(missing.scope, 0)):
            bit = installed_bit(package, installation)
            has_ended = known.modules[missing.scope] >> run.stop and bit not in run
            if run.start == having.bit_length() > 0 and has_ended:
                having |= (1 << run.stop) - (1 << run.start)
    return Entry(package, having, known.modules.get(missing.scope, -1) & ~having, missing.dotted)


def _detail(missing: Missing, failure: Failure, installation: Installation) -> Entry | None:
    """A class or a function has no address in the message, so other evidence must tie it down."""
    place = culprit(failure)
    is_library = bool(place and place.package)
    if missing.kind == "arguments" and not is_library:
        return None  # the user may simply have left it out
    called = None if missing.kind == "member" else called_module(failure, missing.scope)
    named = owner_of(called or missing.scope)
    in_frames = [one.package for one in reversed(places(failure))]
    needle = f'.{missing.name}"' if missing.kind == "member" else f"({missing.name})"
    entries = []
    for package in [named] if named else catalogue():
        if not catalogue()[package].is_indexed or not mentions(package, needle):
            continue
        for label, (having, owner) in _matches(missing, history(package)):
            bit = installed_bit(package, installation)
            if bit is not None and (having >> bit & 1 or not owner >> bit & 1):
                continue
            if (
                bit is None
                and missing.kind == "member"
                and having.bit_length() >= owner.bit_length()
            ):
                continue  # an object can lack an attribute of its class for many reasons
            is_used = is_library and place and uses_of(place.package or "", missing, package)
            ties = [package == named, bool(is_used), bit is not None, package in in_frames]
            is_vague = "." not in missing.scope and (missing.kind == "arguments" or "." in label)
            is_vague &= missing.kind != "member"
            is_own = bool(place and place.package == package)
            if ties[0] or ties[1] or not (is_own or (is_vague and sum(ties) < 1 + is_library)):
                entries.append((ties, Entry(package, having, owner & ~having, label)))
    return max(entries, key=lambda entry: entry[0])[1] if entries else None


def _matches(missing: Missing, known: History) -> list[tuple[str, tuple[Mask, Mask]]]:
    if missing.kind == "arguments":  # what works is a release that does not take that argument
        found = _matches(missing._replace(kind="keyword"), known)
        without = f"{missing.scope}() with no {missing.name}"
        return [(without, (owner & ~having, owner)) for _, (having, owner) in found]
    if missing.kind == "keyword":
        if missing.dotted in known.details:
            return [(missing.dotted, known.details[missing.dotted])]
        # Before Python 3.10, a method is named without its class.
        found = [item for item in known.details.items() if item[0].endswith(f".{missing.dotted}")]
        return found if len({masks[0] for _, masks in found}) == 1 else []
    classes = [missing.scope.rpartition(".")[2]]
    for name in classes:
        if (label := f"{name}.{missing.name}") in known.details:
            return [(label, known.details[label])]
        classes += [base for base in known.bases.get(name, []) if base not in classes]
    return []


def uses_of(caller: str, missing: Missing, owner: str) -> list[str]:
    """The ways in which a library spells the missing name."""
    used = history(caller).uses if caller in catalogue() else {}
    if missing.dotted in used:
        return [missing.dotted]
    function = missing.scope.removesuffix(".__init__").rpartition(".")[2]
    ending = f".{function}({missing.name})" if missing.kind == "keyword" else f".{missing.name}"
    owners = {owner, "jax"} if owner == "jaxlib" else {owner}  # jax.lib passes jaxlib's names on
    return [name for name in used if name.endswith(ending) and owner_of(name) in owners]
