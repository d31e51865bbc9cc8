"""The declared requirements that a plan would break, and the further moves that keep them."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from packaging.specifiers import SpecifierSet

from rlharness.knowledge.api_history import ranges_of
from rlharness.knowledge.diagnosis.installation import Bounds, Installation
from rlharness.knowledge.diagnosis.sources.declared import spelt
from rlharness.knowledge.survey import AT_ONCE, survey
from rlharness.packages.catalogue import index_of, main_names
from rlharness.packages.distributions import is_known
from rlharness.packages.releases import DatedRelease

Plan = dict[str, DatedRelease]  # the package of the fix comes first, then those that move with it
_MOST_ASKED = 32  # of the packages in a list, whose requirements the registry is asked for


class Conflict(NamedTuple):
    user: str
    package: str
    wanted: SpecifierSet

    def __str__(self) -> str:
        return f"{self.user} requires {spelt(self.package, self.wanted)}"


def new_conflicts(moves: Plan, installation: Installation) -> Iterator[Conflict]:
    """Those that the plan brings. What was unmet before is left alone, as pip leaves it."""
    after = installation.after(moves)
    users = list(dict.fromkeys([*moves, *_possible_users(installation)])) if moves else []
    with ThreadPoolExecutor(AT_ONCE * 2) as pool:
        declared = dict(zip(users, pool.map(after.requirements, users), strict=True))
    for user, needs in declared.items():
        for package, wanted in needs.items():
            if user in moves or package in moves:
                is_new = user in moves or installation.meets(spelt(package, wanted)) is not False
                if is_new and after.meets(spelt(package, wanted)) is False:
                    yield Conflict(user, package, wanted)


def _possible_users(installation: Installation) -> list[str]:
    names = _with_versions(installation)
    if installation.on_disk or len(names) <= _MOST_ASKED:
        return names
    names.sort(key=lambda name: name not in main_names())
    return list(filter(is_known, names))[:_MOST_ASKED]


def unasked_packages(installation: Installation) -> list[str]:
    """Those of a long list that a plan may break unseen."""
    return sorted({*_with_versions(installation)} - {*_possible_users(installation)})


def _with_versions(installation: Installation) -> list[str]:
    return [main_names().get(x, x) for x, version in installation.packages.items() if version]


def bound_for_conflict(bounds: Bounds, moves: Plan, installation: Installation) -> Bounds:
    """A further bound that mends one conflict, or nothing."""
    after = installation.after(moves)
    for user, package, wanted in new_conflicts(moves, installation):
        narrower = wanted & bounds.get(package, SpecifierSet())
        is_companion = package in moves and package not in bounds
        if not is_companion and installation.matching(package, narrower):
            return {package: narrower}
        if (other := _nearest_accepting(Conflict(user, package, wanted), after)) is not None:
            narrower = other & bounds.get(user, SpecifierSet())
            if (user in bounds or user not in moves) and installation.matching(user, narrower):
                return {user: narrower}
    return {}


def _nearest_accepting(conflict: Conflict, after: Installation) -> SpecifierSet | None:
    """The user's nearest releases that allow the package's planned version."""
    user, package, wanted = conflict
    releases, planned = after.releases(user), after.release(package)
    place = index_of(releases, after.version(user))
    if not after.published or place is None or not planned:
        return None

    def accepts(at: int) -> bool | None:
        wanted = after.requirements(user, releases[at].version).get(package)
        return None if wanted is None else planned.version in wanted

    spans = ranges_of(survey(len(releases), accepts, [place]).having)
    # An old release that states no upper bound says nothing of what came after it.
    if not any(one.version > planned.version for one in after.matching(package, wanted)):
        later = [span.start for span in spans if span.start > place]
        return SpecifierSet(f">={releases[later[0]].version}") if later else None
    earlier = [span.stop - 1 for span in spans if span.stop <= place]
    return SpecifierSet(f"<={releases[earlier[-1]].version}") if earlier else None
