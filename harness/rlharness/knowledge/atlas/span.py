"""The oldest and the newest jax that the atlas allows for some requirements."""

from collections.abc import Sequence

from packaging.version import Version

from rlharness.knowledge.atlas.choices import Choice, Chooser
from rlharness.knowledge.atlas.constraints import Constraints, constraints_of
from rlharness.knowledge.atlas.store import Atlas
from rlharness.model.package_lists import package_name
from rlharness.model.stacks import Packages

HUB = "jax"


def oldest_and_newest(
    atlas: Atlas, asked: Packages, pythons: Sequence[str]
) -> dict[str, Constraints]:
    """By jax's version. Empty if the packages do not use jax, or none is known to suit them."""
    chooser = Chooser(atlas, asked.requirements, asked.constraints, pythons, pypi_only=True)
    if not any(HUB in chooser.hubs(chooser.wishes(python)) for python in pythons):
        return {}
    first: dict[Version, Choice] = {}
    for choice in chooser.choices(sure=True):
        if HUB in choice.windows:
            first.setdefault(Version(choice.windows[HUB][0].version), choice)
    ends = [min(first), max(first)] if first else []
    return {str(x): _constraints(atlas, first[x], asked) for x in ends}


def _constraints(atlas: Atlas, choice: Choice, asked: Packages) -> Constraints:
    """Without bounds on libraries that were not asked for, and that nothing is known to need."""
    found = constraints_of(atlas, choice, asked, choice.python)
    needed = {name for x in choice.windows for one in atlas.releases(x) for name in one.requires}
    needed |= set(map(package_name, [*found.install, *choice.advice.needed, *choice.advice.wise]))
    return found._replace(lines=[line for line in found.lines if package_name(line) in needed])
