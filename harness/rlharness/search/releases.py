"""A package's releases, from the places that uv would look in, and from conda-forge."""

import functools
import os
import re
import sys
import threading
from collections import defaultdict
from datetime import date
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pypi_simple
import requests
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion, Version
from pypi_simple import DistributionPackage, ProjectPage

from rlharness.errors import CannotRun
from rlharness.files import MIB, read_bytes
from rlharness.matrix.requirements import package_name
from rlharness.privacy import without_credentials
from rlharness.progress import Progress, silent
from rlharness.stacks import cache
from rlharness.stacks.uv import Sources, Uv

_PYTHONS = [f"3.{minor}" for minor in range(5, 30)]
_TIMEOUT = 120

_Places = tuple[list[str], list[str]]
_known_places: dict[str, _Places] = {}
_asking_uv = threading.Lock()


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


def releases(package: str, sources: Sources, progress: Progress = silent) -> list[Release]:
    """Lowest version first, pre-releases included. Empty if no source knows the package."""
    name = package_name(package)
    indexes, links = _places(sources, progress)
    progress(f"list the releases of {name}")
    # As with uv, the first index that has the package hides the later ones.
    files = next(filter(None, (_files(f"{url.rstrip('/')}/{name}/", name) for url in indexes)), [])
    by_version: dict[Version, list[DistributionPackage]] = defaultdict(list)
    for file in [*files, *(file for place in links for file in _files(place, name))]:
        if package_name(file.project or "") == name and (version := _version(file.version or "")):
            by_version[version].append(file)
    return [_release(version, files) for version, files in sorted(by_version.items())]


def conda_releases(package: str, progress: Progress = silent) -> list[Release]:
    """conda-forge's builds, for what PyPI has deleted. The day is the build's, so it is late."""
    from rlharness.stacks import conda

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


def _places(sources: Sources, progress: Progress) -> _Places:
    """The indexes in the order in which uv tries them, and the find-links."""
    key = repr([sources, [item for item in os.environ.items() if item[0].startswith("UV_")]])
    with _asking_uv:
        if key not in _known_places:
            _known_places[key] = _ask_uv(sources, progress)
        return _known_places[key]


def _ask_uv(sources: Sources, progress: Progress) -> _Places:
    with cache.workbench(progress) as scratch:
        uv = Uv(Path(sys.executable), "2.28", sources, scratch, progress)
        printed = uv.run(
            "read uv's settings",
            "compile",
            *(uv.file("nothing.in", []).name, "--emit-index-url", "--emit-find-links"),
        )
    extra, default, links = (
        re.findall(rf"^--{option} (.+)", printed, re.MULTILINE)
        for option in ("extra-index-url", "index-url", "find-links")
    )
    return extra + default, links


def _files(place: str, name: str) -> list[DistributionPackage]:
    if place.startswith(("http://", "https://")):
        return _remote_files(place, name)
    path = Path(url2pathname(urlsplit(place).path) if place.startswith("file:") else place)
    page = path / "index.html" if path.is_dir() else path
    if page.is_file():
        return ProjectPage.from_html(name, read_bytes(page, 64 * MIB)).packages
    links = [pypi_simple.Link(file.name, str(file), {}) for file in path.glob("*")]
    return [DistributionPackage.from_link(link, name) for link in links]


def _remote_files(url: str, name: str) -> list[DistributionPackage]:
    try:
        headers = {"Accept": pypi_simple.ACCEPT_JSON_PREFERRED}  # only JSON has the dates
        reply = requests.get(url, headers=headers, timeout=_TIMEOUT)
        if reply.status_code == requests.codes.not_found:
            return []
        reply.raise_for_status()
        return ProjectPage.from_response(reply, name).packages
    except (
        requests.RequestException,
        pypi_simple.UnsupportedRepoVersionError,
        ValueError,
    ) as error:
        raise CannotRun(
            "registry-unreachable",
            f"cannot list the releases of {name}; check the network, and uv's mirror: "
            + without_credentials(str(error))[:600],
        ) from error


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
        if named and re.fullmatch(r"any|(many)?linux.*x86_64", tag.platform):
            and_later = named[1] == "py" or tag.abi == "abi3"
            least = int(named[2] or 0)
            minors = ((python, int(python[2:])) for python in _PYTHONS)
            pythons += [p for p, n in minors if n == least or (and_later and n > least)]
    return pythons
