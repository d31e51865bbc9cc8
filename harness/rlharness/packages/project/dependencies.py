"""A project's dependencies, and how one line of them is read."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from rlharness.model.errors import BadInput
from rlharness.model.package_lists import combine
from rlharness.model.stacks import Packages
from rlharness.packages.distributions import distribution_of_conda_package
from rlharness.packages.requirements import check_requirement
from rlharness.registries.invalid_metadata import repair_requirement

if TYPE_CHECKING:
    from rattler import MatchSpec

ON_DISK = "they are folders or files, which run from where they are"

_BARE_URL = re.compile(r"(git\+[\w+]+|git|https?)://\S+")


@dataclass
class Dependencies:
    """What a project's files ask for."""

    requirements: list[Requirement] = field(default_factory=list)  # a later one wins
    optional: list[Requirement] = field(default_factory=list)  # extras and development groups
    constraints: list[Requirement] = field(default_factory=list)  # from pip's `-c`
    python: SpecifierSet = field(default_factory=SpecifierSet)
    python_is_a_limit: bool = False  # or else it is only the one that the authors had
    options: Packages = field(default_factory=Packages)  # pip's, such as the indexes
    files: list[Path] = field(default_factory=list)
    skipped: dict[str, list[str]] = field(default_factory=dict)  # entries left out, by the reason

    @property
    def find_links(self) -> list[str]:
        return self.options.find_links

    @property
    def indexes(self) -> list[str]:
        return self.options.indexes

    def extend(self, other: "Dependencies") -> None:
        self.requirements += other.requirements
        self.optional += other.optional
        self.constraints += other.constraints
        if other.python:
            self.python, self.python_is_a_limit = other.python, other.python_is_a_limit
        self.options = combine(self.options, other.options)
        self.files += other.files
        for reason, entries in other.skipped.items():
            self.skipped.setdefault(reason, []).extend(entries)

    def skip(self, entry: str, reason: str) -> None:
        self.skipped.setdefault(reason, []).append(entry)

    def add(self, text: str, where: str, *, optional: bool = False) -> None:
        """Add a requirement. Text that is none is BadInput, which names `where`."""
        requirement = parse(text, where)
        if (url := requirement.url or "").startswith("file:"):
            self.skip(requirement.name, "they name a file on their author's machine")
        else:
            requirement.url = re.sub(r"^(git\+)?git://", "git+https://", url) or None
            (self.optional if optional else self.requirements).append(requirement)

    def add_conda(self, text: str, where: str) -> None:
        """Add a conda package, such as `numpy=1.19`, if its name on PyPI is known."""
        spec = conda_spec(text, where)
        name, bounds = canonicalize_name(spec.name.normalized), _pip_bounds(spec.version or "*")
        if name == "python":
            series = re.match(r"==\d+(\.\d+)?", bounds)
            self.require_python(f"{series[0]}.*" if series else bounds, where)
            self.python_is_a_limit = not series
            return
        from_pip = (spec.build or "").startswith(("pypi_0", "<pip>"))
        if not (distribution := name if from_pip else distribution_of_conda_package(name)):
            self.skip(name, "they are conda's, and have no known name on PyPI")
            return
        self.add(distribution + bounds, where)

    def require_python(self, bounds: object, where: str) -> None:
        try:
            self.python = SpecifierSet(repair_requirement(str(bounds or "")))
            self.python_is_a_limit = True
        except InvalidSpecifier as error:
            raise BadInput(f"{where}: {bounds!r} is not a range of Python versions") from error


def conda_spec(text: str, where: str) -> "MatchSpec":
    from rattler import MatchSpec, exceptions

    try:
        return MatchSpec(repair_requirement(text))
    except exceptions.InvalidMatchSpecError as error:
        raise BadInput(f"{where}: {text!r} is not a conda package: {error}") from error


def _pip_bounds(conda_bounds: str) -> str:
    """pip has no `or`, so of `1.18|1.19` the last is taken, as conda takes the newest."""
    bounds = []
    for bound in conda_bounds.rpartition("|")[2].split(","):
        if re.fullmatch(r"\d+(\.\d+)?\.\*", bound):
            bounds.append(f"=={bound}")
        elif bound[0].isdigit():  # `=1.19.2` names one release
            bounds.append(f"=={bound.removesuffix('.*')}")
        elif bound != "*":
            bounds.append(bound)
    return ",".join(bounds)


def parse(text: str, where: str) -> Requirement:
    """Parse a requirement as old pips did: a bare URL, or a version such as `3.`, will do."""
    text = " ".join(text.split())
    if _BARE_URL.fullmatch(text):
        address, _, fragment = text.partition("#")
        egg = re.search(r"egg=(\w[\w.-]*(\[[\w,-]*\])?)", fragment)
        last = re.sub(r"(\.git)?/?(@[^/]*)?$|-\d[^/]*$", "", address).rpartition("/")[2]
        inside = re.search(r"subdirectory=[^&]+", fragment)
        text = f"{egg[1] if egg else last} @ {address}{f'#{inside[0]}' if inside else ''}"
    for spelling in (text, repair_requirement(text)):
        try:
            requirement = Requirement(spelling)
        except InvalidRequirement:
            continue
        requirement.name = canonicalize_name(requirement.name)
        return requirement
    check_requirement(text, where)
    raise BadInput(f"{where}: {text!r} is not a requirement")


def pinned(requirement: Requirement) -> str | None:
    """The one version that a requirement asks for, or None if it allows several."""
    exact = (b.version for b in requirement.specifier if b.operator in ("==", "==="))
    return next((version for version in exact if "*" not in version), None)
