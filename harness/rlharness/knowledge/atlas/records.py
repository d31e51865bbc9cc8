"""What the atlas's files hold."""

from collections.abc import Iterable, Mapping
from datetime import date
from functools import cache
from typing import Annotated, Literal

from msgspec import Meta, Struct, field
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from rlharness.model.package_lists import package_name

Status = Literal["works", "fails", "unknown"]
Name = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][\w.-]*\Z")]
PYTHONS = [f"3.{minor}" for minor in range(7, 30)]


class Record(Struct, kw_only=True, rename="kebab", omit_defaults=True, forbid_unknown_fields=True):
    """A TOML table, or one line of JSON."""


class Need(Record, kw_only=True):
    """What a real use needs, beyond what the library requires."""

    install: str  # a requirement
    why: str  # it ends the sentence "lib needs this ..."
    when: list[str] = []  # bounds on the library and its partner, if only some releases need it

    def __post_init__(self) -> None:
        for line in (self.install, *self.when):
            Requirement(line)

    def holds(self, versions: Mapping[str, str]) -> bool:
        bounds = ((package_name(line), Requirement(line).specifier) for line in self.when)
        return all(name in versions and versions[name] in allowed for name, allowed in bounds)


class Use(Record, kw_only=True):
    """How a library is used with one partner, where that is a job of its own, such as Atari."""

    probe: str
    trains: bool = False
    needs: list[Need] = []  # they count only where both packages are installed


class Library(Record, kw_only=True):
    """An entry of libraries.toml."""

    against: list[Name] = []  # its partners: there is one table for each
    probe: str = ""  # a Python script, from the matrix's folder
    trains: bool = False  # the probe calls the library's own trainer
    # By partner, a bound on either of the pair. Outside it the probe does not use them together.
    together: dict[Name, str] = {}
    by: Literal["release", "minor"] = "release"
    releases: str = ""  # a version specifier, to leave some out
    extras: list[Name] = []
    requirements: list[str] = []  # what else the probe imports
    needs: list[Need] = []
    uses: dict[Name, Use] = field(default={}, name="with")  # by partner
    standalone: bool = False  # asking `solve` for it does not bring in what it is measured with

    def __post_init__(self) -> None:
        SpecifierSet(self.releases)
        if set(self.against) - set(self.uses) and not self.probe:
            raise ValueError("a library with `against` needs a `probe`")
        for bound in self.together.values():
            Requirement(bound)
        for key, partners in (("together", self.together), ("with", self.uses)):
            for partner in partners.keys() - set(self.against):
                raise ValueError(f"`{key}` names {partner}, which is not in `against`")


class Libraries(Record, kw_only=True):
    hubs: list[Name] = []  # the hub of each of this file's tables is the first here that it has
    wheels_only: list[Name] = []
    libraries: dict[Name, Library] = {}
    first_probes: dict[Name, str] = {}  # the digest of the probe behind squares that name none


class AxisRelease(Record, kw_only=True):
    """A release that has a row or a column."""

    version: str
    day: date
    python: str  # a specifier of the Pythons for which it, and a companion for it, can be had
    cpu_python: str | None = None  # those with a build without CUDA, where PyPI has none
    requires: dict[str, str] = {}  # the atlas's other packages that it requires, with any bounds
    requires_on: dict[str, dict[str, str]] = {}  # further ones, by a specifier of some Pythons
    extras: dict[str, list[str]] = {}  # those of the atlas's packages that each extra brings

    def __post_init__(self) -> None:
        Version(self.version), _specifier(self.cpu_python or "")
        for pythons, bounds in self._declared:
            for specifier in (pythons, *bounds.values()):
                _specifier(specifier)

    @property
    def pythons(self) -> frozenset[str]:
        return _pythons(self.python)

    @property
    def cpu_pythons(self) -> frozenset[str]:
        return _pythons(self.cpu_python or self.python)

    @property
    def _declared(self) -> list[tuple[str, dict[str, str]]]:
        return [(self.python, self.requires), *self.requires_on.items()]

    def bounds_on(self, python: str) -> list[tuple[str, str]]:
        return [
            x for on, bounds in self._declared if python in _pythons(on) for x in bounds.items()
        ]

    def refusals(self, package: str, version: str) -> dict[frozenset[str], str]:
        """The declared bounds that leave out this version, by the Pythons on which they hold."""
        return {
            _pythons(pythons): bounds[package]
            for pythons, bounds in self._declared
            if package in bounds and not _within(version, bounds[package])
        }


class Measurement(Record, kw_only=True):
    """What really happened when one release was tried with one release of its partner."""

    version: str
    against: str  # the partner's version
    status: Status
    python: str
    date: date
    probe: str | None = None  # the digest of the probe that was run
    runs: int = 1  # of the probe: none if nothing could be installed, more if others were moved
    error: str | None = None
    through: str | None = None  # the third package in which it broke, however that was moved
    moved: dict[str, str] = {}  # third packages that were not taken as of the pair's date
    undeclared: dict[str, list[str]] = {}  # what a release, such as `a==1`, imports unannounced
    expected: Status | None = None  # what had been inferred, if this was an audit

    def __post_init__(self) -> None:
        Version(self.version), Version(self.against)


def choose_python(pythons: Iterable[str]) -> str:
    """The oldest from 3.10 on, or else the newest: the fewest releases break for its sake."""
    return min(pythons, key=python_rank)


def python_rank(python: str) -> tuple[bool, int]:
    distance = PYTHONS.index(python) - PYTHONS.index("3.10")
    return distance < 0, abs(distance)


_specifier = cache(SpecifierSet)


@cache
def _within(version: str, specifier: str) -> bool:
    return version in _specifier(specifier)


@cache
def _pythons(specifier: str) -> frozenset[str]:
    return frozenset(_specifier(specifier).filter(PYTHONS))
