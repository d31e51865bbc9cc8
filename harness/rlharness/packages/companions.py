"""Packages that are compiled for each other, and so must move together."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from rlharness.diagnosis.pairs import BINARY_PAIRS, needs
from rlharness.model.errors import BuildFailed
from rlharness.packages.catalogue import main_names, release_of


class Pair(NamedTuple):
    package: str
    partner: str  # what `package` is built against

    def wanted(self, version: Version) -> SpecifierSet | None:
        """None if the catalogue does not say."""
        package = _filed_under(self.package)
        release = release_of(package, version)
        if release is None or release.number() != version:
            return SpecifierSet(f"=={version}") if package.startswith("jax") else None
        return needs(package, release, _filed_under(self.partner))


def _filed_under(name: str) -> str:
    return main_names().get(name, name)


def pairs_among(packages: Collection[str]) -> list[Pair]:
    """By the names that these packages have: tensorflow may be tensorflow-cpu."""
    present = {_filed_under(name): name for name in packages if "nightly" not in name}
    if "jax" in present:
        present.setdefault("jaxlib", "jaxlib")  # an old jax needs it, and does not ask for it
    return [
        Pair(present[package], present[partner])
        for package, partner in BINARY_PAIRS
        if package in present and partner in present
    ]


def group_of(package: str, pairs: list[Pair]) -> set[str]:
    group = {package}
    for _ in pairs:
        group.update(*(pair for pair in pairs if group.intersection(pair)))
    return group


def in_step(
    package: str,
    version: Version,
    held: Mapping[str, Version | None],
    available: Callable[[str], list[Version]],
) -> dict[str, Version]:
    """That release, and the versions that its companions among `held` must have beside it."""
    chosen = {package: version}
    pending = pairs_among({package, *held})
    while pair := next((one for one in pending if chosen.keys() & set(one)), None):
        pending.remove(pair)
        if pair.partner not in chosen:
            other, lead = pair.partner, chosen[pair.package]
            if (wanted := pair.wanted(lead)) is None:
                continue
            if not (fit := [one for one in available(other) if one in wanted]):
                raise BuildFailed(
                    f"{pair.package} {lead} needs {other}{wanted}, and none is to be had "
                    "for this Python"
                )
        elif pair.package not in chosen:
            other, lead = pair.package, chosen[pair.partner]
            fit = [one for one in available(other) if lead in (pair.wanted(one) or ())]
        else:
            continue
        # With no fit it stays as it is, and the run shows whether that matters.
        if fit:
            chosen[other] = max(fit, key=lambda one: (one == lead, one == held.get(other), one))
    return chosen
