"""Predicts from a package list alone which imports will fail."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from rlharness.knowledge.api_history import ApiHistory, NameHistory
from rlharness.knowledge.base import Knowledge
from rlharness.knowledge.diagnosis.failure import PackageFrame
from rlharness.knowledge.diagnosis.installation import Installation
from rlharness.knowledge.diagnosis.sources.api_changes import SOURCE
from rlharness.knowledge.diagnosis.sources.name_clashes import name_clash, uses_in_index
from rlharness.knowledge.survey import ReleaseSet
from rlharness.logs.missing import Missing
from rlharness.model.results import Finding
from rlharness.packages.catalogue import catalogue, owner_of


def failing_imports(
    installation: Installation, knowledge: Knowledge, among: Collection[str] | None = None
) -> Iterator[Finding]:
    """One finding for each package that needs, on import, a name that another package lacks.

    With `among`, one of the two packages must be among those.
    """
    exact = {name: _exact_release(knowledge.history(name), installation) for name in catalogue()}
    for caller in filter(exact.get, catalogue()):
        owners = catalogue() if among is None or caller in among else among
        lacking: dict[str, list[NameHistory]] = defaultdict(list)
        for name, using in knowledge.history(caller).uses_on_import.items():
            owner = owner_of(name) if using & exact[caller] else None
            if owner and owner in owners and exact[owner]:
                found = knowledge.history(owner).find_dotted(name)
                if found.present and found.absent & exact[owner]:
                    lacking[owner].append(found)
        for owner, names in lacking.items():
            # The name that is furthest away sets the bound.
            found = max(names, key=lambda one: _distance(exact[owner], one.present))
            scope, _, name = found.name.rpartition(".")
            user = PackageFrame(caller, catalogue()[caller].modules[0])
            uses = uses_in_index(user, Missing("name", scope, name), owner, knowledge)
            finding = name_clash(found, exact[owner], uses, installation, SOURCE)
            finding.explanation += f" So `import {user.module}` will fail."
            yield finding


def _exact_release(history: ApiHistory, installation: Installation) -> ReleaseSet:
    """The installed release, or 0 for any other build: one from git may contain anything."""
    listed = installation.packages.get(history.package, "").partition("+")[0]
    if not listed or not history.is_indexed:
        return 0
    found = history.release_set(installation.version(history.package))
    return found if found and str(history.releases[found.bit_length() - 1].version) == listed else 0


def _distance(release: ReleaseSet, others: ReleaseSet) -> int:
    """How many releases lie between one release and the nearest of the others."""
    positions = (bit for bit in range(others.bit_length()) if others >> bit & 1)
    return min(abs(bit + 1 - release.bit_length()) for bit in positions)
