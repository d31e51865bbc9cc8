"""A package's releases, from the places that uv would look in, and from conda-forge."""

import functools
import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion, Version
from pypi_simple import DistributionPackage

from rlharness.model.package_lists import package_name
from rlharness.model.progress import Progress, silent
from rlharness.model.targets import DEFAULT_PLATFORM, PLATFORMS
from rlharness.registries import indexes
from rlharness.registries.uv import Sources

_PYTHONS = [f"3.{minor}" for minor in range(5, 30)]


class Release(NamedTuple):
    version: Version
    day: date | None  # of its first upload, in UTC; None where the source gives no dates
    yanked: bool
    wheels: frozenset[str]  # the Pythons, such as "3.9", that it has a Linux wheel for
    source: frozenset[str]  # those that its source archive allows

    def runs_on(self, python: str) -> bool:
        return minor_of(python) in self.wheels | self.source

    def is_built_for(self, python: str) -> bool:
        """One with wheels for other Pythons only would be compiled, slowly and in vain."""
        return minor_of(python) in (self.wheels or self.source)


def python_of(day: date) -> int:
    """The newest minor version that was over a year old: 3.8 came late in 2019, then one a year."""
    return day.year - 2013


def minor_of(python: str) -> str:
    return ".".join(python.split(".")[:2])


def releases(
    package: str, sources: Sources, progress: Progress = silent, others: Sequence[str] = ()
) -> list[Release]:
    """Lowest version first, pre-releases included. Empty if working indexes lack the package.

    `others` are further packages in play, by which a small index can show that it works.
    """
    name, places = package_name(package), indexes.places_of(sources, progress)
    progress(f"list the releases of {name}")
    if not (files := indexes.files_of(name, places)):
        indexes.require_working(places, others)
    by_version: dict[Version, list[DistributionPackage]] = defaultdict(list)
    for file in files:
        if version := _version(file.version or ""):
            by_version[version].append(file)
    return [_release(version, files) for version, files in sorted(by_version.items())]


def conda_releases(package: str, progress: Progress = silent) -> list[Release]:
    """conda-forge's builds, for what PyPI has deleted. The day is the build's, so it is late."""
    from rlharness.registries import conda

    by_version = defaultdict(list)
    for record in conda.builds(package_name(package), progress):
        if version := _version(str(record.version)):
            by_version[version].append(record)
    found = []
    for version, records in sorted(by_version.items()):
        minors = re.findall(r"py3(\d+)", " ".join(str(record.build) for record in records))
        day = min((record.timestamp.date() for record in records if record.timestamp), default=None)
        found.append(Release(version, day, False, frozenset(f"3.{n}" for n in minors), frozenset()))
    return found


def _version(text: str) -> Version | None:
    try:
        return Version(text)
    except InvalidVersion:
        return None


def _release(version: Version, files: list[DistributionPackage]) -> Release:
    def pythons(kind: str) -> frozenset[str]:
        return frozenset(p for file in files if file.package_type == kind for p in _pythons(file))

    day = min((file.upload_time.date() for file in files if file.upload_time), default=None)
    yanked = all(file.is_yanked for file in files)
    return Release(version, day, yanked, pythons("wheel"), pythons("sdist"))


def _pythons(file: DistributionPackage) -> frozenset[str]:
    allowed = _allowed_by(file.requires_python or "")
    if file.package_type == "sdist":  # uv refuses the other kinds of archive
        return allowed if file.filename.endswith((".tar.gz", ".zip")) else frozenset()
    return allowed.intersection(_tagged_for(file.filename))


@functools.cache
def _allowed_by(requires_python: str) -> frozenset[str]:
    try:
        allowed = SpecifierSet(requires_python)
    except InvalidSpecifier:
        return frozenset(_PYTHONS)
    return frozenset(python for python in _PYTHONS if f"{python}.99" in allowed)


def _tagged_for(wheel: str) -> list[str]:
    try:
        tags = parse_wheel_filename(wheel)[3]
    except InvalidWheelFilename:
        return []
    pythons = []
    for tag in tags:
        named = re.fullmatch(r"(py|cp)3(\d*)", tag.interpreter)
        if named and re.fullmatch(f"any|{PLATFORMS[DEFAULT_PLATFORM].wheel_tags}", tag.platform):
            and_later = named[1] == "py" or tag.abi == "abi3"
            least = int(named[2] or 0)
            minors = ((python, int(python[2:])) for python in _PYTHONS)
            pythons += [p for p, n in minors if n == least or (and_later and n > least)]
    return pythons
