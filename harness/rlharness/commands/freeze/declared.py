"""Where an environment is not what its packages declare, which a resolver would not accept."""

from collections.abc import Mapping, Set

from packaging.requirements import Requirement
from packaging.version import InvalidVersion

from rlharness.model.package_lists import package_name
from rlharness.packages.installed import Installed
from rlharness.packages.requirements import applies


def departures(
    packages: Mapping[str, Installed], kept: Set[str], python: str
) -> tuple[set[str], set[str]]:
    """Of what the `kept` packages require: the names at another version, and those not kept."""
    other, absent = set(), set()
    pending, seen = [(name, "") for name in kept], set()
    while pending:
        if (entry := pending.pop()) in seen:
            continue
        seen.add(entry)
        user, extra = entry
        for need in (one for one in packages[user].requires if applies(one, python, [extra])):
            if (name := package_name(need.name)) not in kept:
                absent.add(name)
                continue
            if need.url or not _is_met(need, packages[name].version):
                other.add(name)
            pending += [(name, extra) for extra in need.extras]
    return other, absent


def _is_met(need: Requirement, version: str) -> bool:
    try:
        return need.specifier.contains(version, prereleases=True)
    except InvalidVersion:
        return False
