"""Which releases get a row or a column, and the Python and companion that each is tried with."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import date
from operator import itemgetter

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from rlharness.knowledge.atlas.records import PYTHONS, AxisRelease
from rlharness.knowledge.atlas.store import Atlas
from rlharness.locking.cpu_builds import exact_build
from rlharness.model.errors import BadInput, Unresolvable
from rlharness.model.package_lists import package_name
from rlharness.model.progress import silent
from rlharness.model.targets import DEFAULT_GLIBC, DEFAULT_PLATFORM
from rlharness.packages.companions import Pair, companion_pair, companions
from rlharness.packages.registry import Registry, wheel_pythons
from rlharness.packages.releases import Release
from rlharness.packages.requirements import applies
from rlharness.registries.wheels import declared_requirements
from rlharness.search.recipe import Pairing

SINCE = date(2022, 1, 1)
_EXTRA = re.compile(r'extra == "([\w.-]+)"')


def companion_of(
    pair: Pair, version: Version, python: str, registry: Registry, wanted: str = ""
) -> Pairing | None:
    """The newest that fits this version on that Python: from PyPI, or else from conda-forge."""
    for from_conda, source in ((False, registry), (True, registry.conda)):
        for one in reversed(pair.partners(version, source)):
            if one.is_ordinary and one.is_built_for(python) and one.version in SpecifierSet(wanted):
                return Pairing(
                    package=pair.package,
                    partner=pair.partner,
                    partner_version=one.version,
                    from_conda=from_conda,
                    uploaded=None if from_conda else one.day,
                )
    return None


def pairings_for(
    pins: Mapping[str, Version], python: str, registry: Registry
) -> dict[str, Pairing]:
    """For each of these releases that has a companion on that Python."""
    return {
        name: pairing
        for name, version in pins.items()
        if (pair := companion_pair(name))
        and (pairing := companion_of(pair, version, python, registry))
    }


def extend_axis(atlas: Atlas, package: str, registry: Registry) -> None:
    """Add the package's new releases. A minor series keeps the release that first stood for it."""
    entry = atlas.entry(package)
    every = [x for x in registry.matching(package, SpecifierSet(entry.releases)) if x.is_ordinary]
    if not every:
        raise BadInput(f"The index has no release of {package}. Check its entry in libraries.toml.")
    if has_cuda := package in companions().cpu_builds:  # on PyPI, and a probe takes no CUDA
        built = [release for release in every if _cpu_pythons(package, release, registry)]
        series = {release.version.release[:2] for release in built}
        every = [x for x in every if x in built or x.version.release[:2] not in series]
    if entry.by == "minor":
        every = list({one.version.release[:2]: one for one in every}.values())
    earlier = [one for one in every if one.day and one.day < SINCE]
    added, others = [], set(atlas.packages) - {package}
    for release in every:
        if release in earlier[:-1] or atlas.release(package, release.version):
            continue
        if pythons := _pythons(package, release, registry):
            added.append(axis_release(release, pythons, entry.extras, others))
            if has_cuda:
                listed = _cpu_pythons(package, release, registry)
                whole = [x for x in listed if _can_be_had(package, release, x)]
                added[-1].cpu_python = _as_specifier(whole) if whole else "<3"
    if added:
        atlas.add_releases(package, added)


def _cpu_pythons(package: str, release: Release, registry: Registry) -> list[str]:
    """The Pythons for which conda-forge has this very release for a CPU."""
    on_pypi = (python for python in PYTHONS if python in release.wheels)
    return [x for x in on_pypi if exact_build(package, release.version, x, registry.conda)]


def _can_be_had(package: str, release: Release, python: str) -> bool:
    """A listed build may need another package that the channel lacks."""
    from rlharness.registries import conda

    source = companions().cpu_builds[package]
    for pattern in source.builds:
        with suppress(Unresolvable):
            spec = f"{source.name} =={release.version} {pattern}"
            return bool(conda.solve(python, [spec], DEFAULT_GLIBC, [], silent))
    return False


def _pythons(package: str, release: Release, registry: Registry) -> list[str]:
    pythons, pair = list(filter(release.is_built_for, PYTHONS)), companion_pair(package)
    return [x for x in pythons if not pair or companion_of(pair, release.version, x, registry)]


def _as_specifier(pythons: list[str]) -> str:
    span = PYTHONS[PYTHONS.index(pythons[0]) : PYTHONS.index(pythons[-1]) + 1]
    highest = [] if pythons[-1] == PYTHONS[-1] else [f"<={pythons[-1]}"]
    return ",".join([f">={pythons[0]}", *highest, *(f"!={x}" for x in span if x not in pythons)])


def axis_release(
    release: Release, pythons: list[str], extras: list[str], packages: Collection[str]
) -> AxisRelease:
    """The release, with the bounds that it declares on these packages."""
    wheels = [one for one in release.files if wheel_pythons(one.filename, DEFAULT_PLATFORM)]
    needs: list[tuple[str, SpecifierSet, list[str]]] = []
    brought: dict[str, set[str]] = {}
    for line in declared_requirements(wheels):
        with suppress(InvalidRequirement):
            need, name = Requirement(line), package_name(line)
            if name in packages:
                holds_on = [python for python in pythons if applies(need, python, extras)]
                needs.append((name, need.specifier, holds_on))
                for extra in [] if holds_on else _EXTRA.findall(str(need.marker)):
                    brought.setdefault(package_name(extra), set()).add(name)
    bounds: dict[str, dict[str, str]] = {}
    for name, specifier, holds_on in sorted(needs, key=itemgetter(0)):
        if holds_on:
            here = bounds.setdefault(_as_specifier(holds_on), {})
            here[name] = str(specifier & here.get(name, ""))
    return AxisRelease(
        version=str(release.version),
        day=release.day or date.today(),
        python=_as_specifier(pythons),
        requires=bounds.pop(_as_specifier(pythons), {}),
        requires_on=bounds,
        extras={extra: sorted(names) for extra, names in sorted(brought.items())},
    )
