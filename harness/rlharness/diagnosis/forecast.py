"""The clashes that will strike, foreseen from a package list alone."""

from collections.abc import Collection, Iterator

from rlharness.diagnosis.bounds import indexed, installed_bit
from rlharness.diagnosis.from_index import name_clash
from rlharness.diagnosis.installation import Installation
from rlharness.diagnosis.lookup import Entry
from rlharness.diagnosis.places import Place
from rlharness.diagnosis.symptoms import Missing
from rlharness.knowledge.api_history import history, uses_on_import
from rlharness.logs.tracebacks import Frame
from rlharness.model.results import Finding
from rlharness.packages.catalogue import catalogue, owner_of


def failing_imports(
    installation: Installation, among: Collection[str] | None = None
) -> Iterator[Finding]:
    """One finding for each package that needs, on import, what another package lacks.

    With `among`, one of the two must be among those.
    """
    for caller, package in catalogue().items():
        bit = _exact_bit(caller, installation)
        if not package.is_indexed or bit is None:
            continue
        owners = catalogue() if among is None or caller in among else among
        by_owner: dict[str, list[tuple[Entry, Missing, int]]] = {}
        for used, using in uses_on_import(caller).items():
            if (
                using >> bit & 1
                and owner_of(used) in owners
                and (lack := _lack(used, installation))
            ):
                by_owner.setdefault(lack[0].package, []).append(lack)
        for lacks in by_owner.values():
            # The name that is furthest away sets the bound.
            entry, missing, at = max(lacks, key=lambda lack: _distance(lack[0], lack[2]))
            place = Place(caller, package.modules[0], Frame("", "", "<module>"))
            finding = name_clash(entry, 1 << at, missing, place, installation)
            finding.explanation += f" So `import {package.modules[0]}` will fail."
            yield finding


def _exact_bit(package: str, installation: Installation) -> int | None:
    """A build from git may hold anything, so nothing is foretold of it."""
    bit = installed_bit(package, installation)
    listed = installation.packages.get(package, "").partition("+")[0]
    return bit if bit is not None and indexed(package)[bit].version == listed else None


def _lack(used: str, installation: Installation) -> tuple[Entry, Missing, int] | None:
    owner = owner_of(used)
    bit = _exact_bit(owner, installation) if owner else None
    if owner is None or bit is None:
        return None
    known = history(owner)
    module, _, name = used.rpartition(".")
    having = known.having(module, name) | known.modules.get(used, 0)
    is_certain = known.modules.get(module, 0) & ~known.dynamic.get(module, 0)
    if not having or having >> bit & 1 or not is_certain >> bit & 1:
        return None
    return Entry(owner, having, ~having, used), Missing("name", module, name), bit


def _distance(entry: Entry, bit: int) -> int:
    return min(
        abs(one - bit) for one in range(entry.having.bit_length()) if entry.having >> one & 1
    )
