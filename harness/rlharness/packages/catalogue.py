"""The catalogue: the real releases of the packages that `doctor` knows, with their dates."""

from bisect import bisect_right
from datetime import date
from functools import cache
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct
from packaging.specifiers import SpecifierSet
from packaging.version import Version

PACKAGE_DATA = Path(__file__).parent / "data"
CATALOGUE = PACKAGE_DATA / "releases.json"
_parse = cache(Version)


class Release(Struct, array_like=True, omit_defaults=True):
    version: str
    day: date
    pythons: tuple[int, int]  # the lowest and highest minor version of Python 3
    status: Literal["", "yanked", "deleted"] = ""
    needs: dict[str, str] = {}  # the builds of other packages that it must be paired with

    def number(self) -> Version:
        return _parse(self.version)

    def runs_on(self, python: str | None) -> bool:
        if python is None or not python.startswith("3."):
            return True
        return self.pythons[0] <= int(python.split(".")[1]) <= self.pythons[1]


class Package(Struct):
    modules: list[str]
    aliases: list[str]
    is_indexed: bool
    releases: list[Release]  # lowest version first
    deleted: list[Release] = []  # no longer in the registry, so not indexed


@cache
def catalogue() -> dict[str, Package]:
    return msgspec.json.decode(CATALOGUE.read_bytes(), type=dict[str, Package])


@cache
def main_names() -> dict[str, str]:
    """Each name in the catalogue, aliases too, with the name that it is filed under."""
    return {one: name for name, entry in catalogue().items() for one in [name, *entry.aliases]}


@cache
def releases(package: str) -> list[Release]:
    """Deleted ones included, lowest version first. Empty for a package that is not known."""
    entry = catalogue().get(package)
    if entry and entry.deleted:
        return sorted(entry.releases + entry.deleted, key=Release.number)
    return entry.releases if entry else []


def position(among: list[Release], version: Version | None) -> int | None:
    """Of that release, or of the one before it for a build that was never released."""
    if version is None or not among or version < among[0].number():
        return None
    return bisect_right(among, version, key=Release.number) - 1


def release_of(package: str, version: Version | None) -> Release | None:
    found = position(releases(package), version)
    return None if found is None else releases(package)[found]


def admitted(package: str, specifier: SpecifierSet) -> list[Release]:
    return [one for one in releases(package) if one.number() in specifier]


def owner_of(module: str) -> str | None:
    """The known package that a module belongs to."""
    parts = module.split(".", 2)
    return _owners().get(".".join(parts[:2])) or _owners().get(parts[0])


@cache
def _owners() -> dict[str, str]:
    return {module: name for name, entry in catalogue().items() for module in entry.modules}
