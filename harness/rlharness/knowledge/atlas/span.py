"""The oldest and the newest jax that the atlas allows for some requirements."""

from collections.abc import Sequence

from packaging.version import Version

from rlharness.knowledge.atlas.choices import Choice, Chooser
from rlharness.knowledge.atlas.constraints import Constraints, constraints_of
from rlharness.knowledge.atlas.store import Atlas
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
    return {str(x): constraints_of(atlas, first[x], asked, first[x].python) for x in ends}
