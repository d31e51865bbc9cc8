"""Which releases of two companions fit each other. data/companions.toml lists the pairs."""

from collections.abc import Callable, Collection, Mapping
from datetime import date
from fnmatch import fnmatchcase
from functools import cache

import msgspec
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from rlharness.model.errors import BuildFailed
from rlharness.packages.catalogue import BUNDLED, PACKAGE_DATA, main_names, release_of
from rlharness.packages.releases import DatedRelease, Release, Releases


class Pair(msgspec.Struct, frozen=True, rename="kebab", forbid_unknown_fields=True):
    """A package, and the partner that it is built against. The table explains the fields."""

    package: str
    partner: str
    same_version: bool = False
    exact: bool = False
    shared_numbers_from: str | None = None
    most_days_newer: int | None = None
    implies_partner: bool = False

    def needs(self, release: Release) -> SpecifierSet | None:
        """The partner's versions that fit this release of the package, or None if unknown."""
        if self.same_version:
            return SpecifierSet(f"=={release.version}")
        if not (stated := release.needs.get(self.partner)):
            return None
        if self.shares_number(release.version):
            return SpecifierSet(f"{stated},<={release.version}")
        if self.shared_numbers_from:
            return SpecifierSet(f"{stated},<{self.shared_numbers_from}")
        if self.exact:  # an open bound says nothing of the partners that came later
            return SpecifierSet(stated) if stated.startswith("==") else None
        return SpecifierSet(stated.replace("==", "~="))  # a patch release keeps its symbols

    def needs_at(self, version: Version) -> SpecifierSet | None:
        """Like `needs`, but for any version, also one that is newer than the catalogue."""
        if (release := release_of(self.package, version)) and release.version == version:
            return self.needs(release)
        is_alike = self.same_version or self.shared_numbers_from
        return SpecifierSet(f"=={version}") if is_alike else None

    def clashes(self, release: Release, partner: Version) -> bool:
        """Whether the two are known not to work together."""
        if (wanted := self.needs(release)) is None or partner in wanted:
            return False
        series = (Version(bound.version).release[:2] for bound in wanted)
        return not (self.exact and partner.release[:2] in series)

    def fitting(self, partner: Version) -> list[DatedRelease]:
        """The package's releases in the catalogue that fit this version of the partner."""
        return [release for release, needs in _needs_by_release(self) if partner in (needs or ())]

    def partners(self, version: Version, source: Releases[Release]) -> list[Release]:
        """The partner's releases in that source that fit this version of the package."""
        return [one for one in source.of(self.partner) if self.accepts(version, one.version)]

    def accepts(self, version: Version, partner: Version, days_newer: int | None = None) -> bool:
        """Whether the two fit, and the partner came at most `days_newer` after the package."""
        if partner not in (self.needs_at(version) or ()):
            return False
        limit = self.most_days_newer if days_newer is None else days_newer
        release, built = release_of(self.package, version), self.partner_day(partner)
        return limit is None or not release or not built or (built - release.day).days <= limit

    def nearest_to(self, wanted: Version, partner: Version, bounds: SpecifierSet) -> Version | None:
        """The package's version that fits this partner and is nearest to the wanted one."""
        if self.accepts(wanted, partner):
            return wanted
        every = [one.version for one in BUNDLED.matching(self.package, bounds) if one.is_ordinary]
        fit = [one for one in every if self.accepts(one, partner, days_newer=1)]
        return next((one for one in fit if one > wanted), fit[-1] if fit else None)

    def partner_day(self, version: Version) -> date | None:
        """When that partner came. A shared number tells best, as an upload may be years late."""
        release = release_of(self.package if self.shares_number(version) else self.partner, version)
        return release.day if release else None

    def shares_number(self, version: Version) -> bool:
        return self.shared_numbers_from is not None and version >= Version(self.shared_numbers_from)


@cache
def _needs_by_release(pair: Pair) -> list[tuple[DatedRelease, SpecifierSet | None]]:
    return [(release, pair.needs(release)) for release in BUNDLED.of(pair.package)]


class CpuBuilds(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    builds: list[str]


class ForGpus(msgspec.Struct, forbid_unknown_fields=True):
    packages: list[str]
    extras: list[str]
    places: list[str]

    def is_package(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.packages)

    def is_extra(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.extras)

    def is_place(self, url: str) -> bool:
        return any(part in url for part in self.places)


class Companions(msgspec.Struct, rename="kebab", forbid_unknown_fields=True):
    """data/companions.toml, which explains each field."""

    pairs: list[Pair]
    deleted_from_pypi: list[str]
    first_with_cuda: dict[str, str]
    for_gpus: ForGpus
    cuda_builds: dict[str, str]
    cpu_builds: dict[str, CpuBuilds]

    @property
    def hard_to_get(self) -> list[Pair]:
        """The pairs that cannot be left to a resolver, as PyPI has deleted most of the partner."""
        return [x for x in self.pairs if x.implies_partner and x.partner in self.deleted_from_pypi]


@cache
def companions() -> Companions:
    return msgspec.toml.decode((PACKAGE_DATA / "companions.toml").read_bytes(), type=Companions)


def pair_of(package: str, partner: str) -> Pair:
    """The table's pair for these names or their aliases, or else one without special rules."""
    names = main_names().get(package, package), main_names().get(partner, partner)
    listed = (one for one in companions().pairs if (one.package, one.partner) == names)
    return next(listed, Pair(*names))


def companion_pair(package: str) -> Pair | None:
    """The pair whose partner this package cannot run without, as jax cannot without jaxlib."""
    return next((p for p in companions().pairs if p.package == package and p.implies_partner), None)


def is_hard_to_get(package: str) -> bool:
    return any(package in (pair.package, pair.partner) for pair in companions().hard_to_get)


def is_deleted_from_pypi(package: str) -> bool:
    return package in companions().deleted_from_pypi


def pairs_among(packages: Collection[str]) -> list[tuple[str, str]]:
    """Each package and partner among these, by the names given: tensorflow-cpu stays so."""
    present = {main_names().get(name, name): name for name in packages if "nightly" not in name}
    found = []
    for pair in companions().pairs:
        if pair.package in present and (pair.partner in present or pair.implies_partner):
            found.append((present[pair.package], present.setdefault(pair.partner, pair.partner)))
    return found


def group_of(package: str, pairs: list[tuple[str, str]]) -> set[str]:
    """The package, and all that these pairs tie to it, directly or through another."""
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
    while names := next((one for one in pending if chosen.keys() & set(one)), None):
        pending.remove(names)
        (built, partner), pair = names, pair_of(*names)
        if partner not in chosen:
            other, lead = partner, chosen[built]
            if (wanted := pair.needs_at(lead)) is None:
                continue
            if not (fit := [one for one in available(other) if one in wanted]):
                raise BuildFailed(
                    f"{built} {lead} needs {other}{wanted}, and none is to be had for this Python"
                )
        elif built not in chosen:
            other, lead = built, chosen[partner]
            fit = [one for one in available(other) if lead in (pair.needs_at(one) or ())]
        else:
            continue
        # With no fit it stays as it is, and the run shows whether that matters.
        if fit:
            chosen[other] = max(fit, key=lambda one: (one == lead, one == held.get(other), one))
    return chosen
