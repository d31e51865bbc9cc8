"""The catalogue: the releases of well-known packages, shipped so that `doctor` works offline."""

from bisect import bisect_right
from collections.abc import Sequence
from datetime import date
from functools import cache, cached_property
from pathlib import Path
from typing import Literal

import msgspec
from packaging.version import Version

from rlharness.packages.releases import DatedRelease, Release, Releases

PACKAGE_DATA = Path(__file__).parent / "data"
CATALOGUE = PACKAGE_DATA / "releases.json"

Status = Literal["", "yanked", "deleted"]
# A release as it is stored: version, day, `python_range`, status and `needs`.
Row = tuple[str, date, tuple[int, int], Status, dict[str, str]]


class Package(msgspec.Struct, dict=True):
    """A package's entry. Its rows become releases on first use, as parsing them all is slow."""

    modules: list[str]
    aliases: list[str]
    is_indexed: bool
    rows: list[Row] = msgspec.field(name="releases")
    deleted: list[Row] = []  # no longer on PyPI, so not indexed

    @cached_property
    def releases(self) -> list[DatedRelease]:
        """Those that PyPI still has, lowest version first."""
        return list(map(from_row, self.rows))


def from_row(row: Row) -> DatedRelease:
    version, day, (oldest, newest), status, needs = row
    pythons = _pythons_between(oldest, newest)
    yanked, deleted = status == "yanked", status == "deleted"
    return DatedRelease(Version(version), day, yanked, pythons, deleted=deleted, needs=needs)


@cache
def _pythons_between(oldest: int, newest: int) -> frozenset[str]:
    return frozenset(f"3.{minor}" for minor in range(oldest, newest + 1))


def to_row(release: DatedRelease) -> Row:
    status: Status = "deleted" if release.deleted else "yanked" if release.yanked else ""
    return str(release.version), release.day, release.python_range, status, dict(release.needs)


@cache
def catalogue() -> dict[str, Package]:
    return msgspec.json.decode(CATALOGUE.read_bytes(), type=dict[str, Package])


@cache
def main_names() -> dict[str, str]:
    """Each name in the catalogue, aliases too, with the name that it is filed under."""
    return {one: name for name, entry in catalogue().items() for one in [name, *entry.aliases]}


class Bundled(Releases[DatedRelease]):
    """The catalogue, which also has the releases that PyPI has deleted."""

    def __init__(self) -> None:
        self._listed: dict[str, list[DatedRelease]] = {}

    def of(self, name: str) -> list[DatedRelease]:
        if name not in self._listed and (entry := catalogue().get(name)):
            self._listed[name] = sorted([*entry.releases, *map(from_row, entry.deleted)])
        return self._listed.get(name, [])


BUNDLED = Bundled()


def index_of(among: Sequence[Release], version: Version | None) -> int | None:
    """Where that version is in the list, or the one before it if it was never released."""
    if version is None or not among or version < among[0].version:
        return None
    return bisect_right(among, version, key=lambda one: one.version) - 1


def release_of(package: str, version: Version | None) -> DatedRelease | None:
    """The release of that version, or the one before it if it was never released."""
    found = index_of(BUNDLED.of(package), version)
    return None if found is None else BUNDLED.of(package)[found]


def owner_of(module: str) -> str | None:
    """The known package that a module belongs to."""
    parts = module.split(".", 2)
    return _owners().get(".".join(parts[:2])) or _owners().get(parts[0])


@cache
def _owners() -> dict[str, str]:
    return {module: name for name, entry in catalogue().items() for module in entry.modules}
