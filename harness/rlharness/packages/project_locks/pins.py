"""What the formats have in common: pinned packages, and what they mean for a stack."""

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from packaging.markers import Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from rlharness.model import names
from rlharness.model.errors import BadInput
from rlharness.model.package_lists import combine, dotted, package_name
from rlharness.model.stacks import Packages
from rlharness.model.targets import DEFAULT_PLATFORM, PLATFORMS
from rlharness.packages.local_projects import is_project
from rlharness.packages.pip_files import warn
from rlharness.packages.requirements import applies, check_requirement, file_url
from rlharness.system.files import MIB, read_text

LOCK_LIMIT = 16 * MIB
PYTHONS = [f"3.{minor}" for minor in range(7, 20)]
_USUAL_PYTHON = "3.12"  # a fixed one, so that no stack goes stale as time passes
_PYPI = re.compile(r"https?://pypi\.(python\.)?org/simple/?")
_CHOICE = re.compile(
    r'extra (?P<is>==|!=) "(?P<extra>[^"]*)"'
    r'|"(?P<name>[^"]*)" (?P<has>in|not in) (?P<kind>extras|dependency_groups)'
)
_TEST = re.compile(r'(\w+|"[^"]*") ([<>=!~]+|in|not in) (\w+|"[^"]*")')
_CONSTANTS = {True: 'python_version >= "0"', False: 'python_version < "0"'}


@dataclass
class Pin:
    name: str
    version: str = ""
    marker: str = ""
    url: str = ""  # git at a commit, or a file
    path: str = ""  # a folder or a file, from the lock's folder
    editable: bool = False
    index: str = ""
    find_links: str = ""
    files: dict[str, str] = field(default_factory=dict)  # by name, each with its SHA-256 or ""

    def __post_init__(self) -> None:
        self.name = canonicalize_name(self.name, validate=True)

    def holds_on(self, python: str) -> bool:
        return not self.marker or applies(Requirement(f"{self.name}; {self.marker}"), python)


@dataclass
class ProjectLock:
    path: Path
    packages: Packages  # as a stack holds them
    on_pypi: Packages  # the same, with PyPI's release in place of each conda package that has one
    python: SpecifierSet
    pins: list[Pin]
    every_version: Sequence[tuple[str, str]] = ()  # also of the extras that are not asked for
    is_complete: bool = True  # it lists all that its packages need
    groups: Sequence[str] = ()  # those that were asked for, and that it has

    @property
    def locked(self) -> tuple[str, ...]:
        """For the stack's field of that name."""
        return tuple(self.packages.requirements) if self.is_complete else ()

    def python_for(self, asked: str | None) -> str:
        if asked and not self.allows(asked):
            raise BadInput(f"{self.path.name} is for Python {self.python}, and not for {asked}")
        return asked or self.usual_python()

    def allows(self, python: str) -> bool:
        patches = [python] if python.count(".") > 1 else [f"{python}.{n}" for n in range(50)]
        return any(patch in self.python for patch in patches)

    def named_python(self) -> str | None:
        """The one that the project is known to use."""
        exact = (bound.version for bound in self.python if bound.operator == "==")
        named = [version for version in exact if re.fullmatch(r"3\.\d+\.\d+", version)]
        with suppress(BadInput):
            text = read_text(self.path.with_name(".python-version"))
            named += re.findall(r"(?m)^(?:cpython[@-])?(3\.\d+(?:\.\d+)?)", text)
        allowed = list(filter(self.allows, PYTHONS))
        return next(filter(self.allows, named), allowed[0] if len(allowed) == 1 else None)

    def usual_python(self) -> str:
        """The one that the project names, or else the newest for which the lock has wheels."""
        if named := self.named_python():
            return named
        if not (allowed := list(filter(self.allows, PYTHONS))):
            raise BadInput(
                f"{self.path} is for Python {self.python}, and our oldest is {PYTHONS[0]}"
            )
        wheels = [(pin, _pythons_of(pin)) for pin in self.pins]
        compiled = [(pin, has) for pin, has in wheels if has and PYTHONS[-1] not in has]

        def cost(python: str) -> tuple[int, int]:
            lacking = sum(python not in has and pin.holds_on(python) for pin, has in compiled)
            best = PYTHONS[-1] if compiled else _USUAL_PYTHON
            return lacking, abs(PYTHONS.index(python) - PYTHONS.index(best))

        built = {python for _, has in compiled for python in has}
        return min([python for python in allowed if python in built] or allowed, key=cost)

    def versions(self, python: str | None = None) -> dict[str, str]:
        """The exact versions that it gives on this machine."""
        python = python or self.usual_python()
        return {pin.name: pin.version for pin in self.pins if pin.version and pin.holds_on(python)}


def _pythons_of(pin: Pin) -> set[str]:
    from rlharness.packages.registry import wheel_pythons  # `requests` is slow to import

    return {python for file in pin.files for python in wheel_pythons(file, DEFAULT_PLATFORM)}


class Wanted(NamedTuple):
    """The extras and groups that are asked of a lock."""

    lock: Path
    parts: Sequence[str]
    groups: Sequence[str]  # these may be missing from it

    def among(self, extras: Collection[str], groups: Collection[str]) -> tuple[set[str], set[str]]:
        known = [*extras, *groups]
        chosen = {names.choose(x, known, "extra or group", self.lock.name) for x in self.parts}
        more = {names.find(group, groups) for group in self.groups}
        return {x for x in extras if x in chosen}, {x for x in groups if x in chosen | more}

    def groups_in(self, groups: Collection[str]) -> list[str]:
        return [group for group in self.groups if names.find(group, groups)]


def marker_given(marker: str, extras: Iterable[str], groups: Iterable[str]) -> str | None:
    """The marker without its tests of extras and groups. None if those rule the package out."""
    chosen = {
        "extras": {*map(package_name, extras)},
        "dependency_groups": {*map(package_name, groups)},
    }

    def outcome(test: re.Match[str]) -> str:
        is_in = (
            package_name(test["extra"] or test["name"] or "") in chosen[test["kind"] or "extras"]
        )
        return _CONSTANTS[is_in == ((test["is"] or test["has"]) in ("==", "in"))]

    if not marker or not _CHOICE.search(text := str(Marker(marker))):
        return marker
    text = _CHOICE.sub(outcome, text)
    # A marker has no `not`, so its other tests can matter only if these two ends differ.
    least, most = (
        Marker(_TEST.sub(partial(_unless_constant, value), text)).evaluate()
        for value in (False, True)
    )
    return "" if least else text if most else None


def _unless_constant(value: bool, test: re.Match[str]) -> str:
    return test[0] if test[0] in _CONSTANTS.values() else _CONSTANTS[value]


def marker_for(where: Mapping[str, list[str]], pythons: list[str]) -> str:
    """One that holds for the Pythons that `where` gives for each platform, out of `pythons`."""
    is_alike = list(where.values()) == [next(iter(where.values()))] * len(PLATFORMS)
    cases = []
    for platform, its_pythons in list(where.items())[: 1 if is_alike else None]:
        values = PLATFORMS[platform].markers(its_pythons[0])
        keys = () if is_alike else ("sys_platform", "platform_machine")
        tests = [f'{key} == "{values[key]}"' for key in keys]
        if its_pythons != pythons:
            tests.append(
                "({})".format(" or ".join(f'python_version == "{x}"' for x in its_pythons))
            )
        cases.append(" and ".join(tests))
    return " or ".join(cases)


def file_name(entry: dict[str, Any]) -> str:
    """Of a table that describes one file of a release."""
    place = next(entry[key] for key in ("name", "file", "filename", "path", "url") if key in entry)
    return unquote(urlsplit(place).path).rpartition("/")[2]


def sha256_in(text: str) -> str:
    """From `sha256:HEX`. Other kinds of hash are of no use to a lock of ours."""
    return text.lower().removeprefix("sha256:") if text.lower().startswith("sha256:") else ""


def git_url(repository: str, commit: str, subdirectory: str | None) -> str:
    repository = re.sub(r"^([\w.-]+@[\w.-]+):", r"ssh://\1/", repository.removeprefix("git+"))
    return f"git+{repository}@{commit}" + (f"#subdirectory={subdirectory}" if subdirectory else "")


def lock_of(
    path: Path, folder: Path, python: object, pins: list[Pin], rows: list[dict[str, Any]]
) -> ProjectLock:
    """The lock that these pins make, for a stack in `folder`. They were chosen from `rows`."""
    found = Packages()
    for pin in pins:
        if line := _requirement(pin, path, folder):
            check_requirement(line, path.name, folders=True)
            found.requirements.append(line)
        if pin.files and all(pin.files.values()):
            if not all(re.fullmatch(r"[0-9a-f]{64}", digest) for digest in pin.files.values()):
                raise BadInput(f"{path}: a hash of {pin.name} is no SHA-256")
            hashes = "".join(f" --hash=sha256:{digest}" for digest in pin.files.values())
            found.hashes.append(pin.name + f"=={pin.version}" * bool(pin.version) + hashes)
        is_source = pin.files and not any(file.endswith(".whl") for file in pin.files)
        if is_source and not (pin.url or pin.path) and sum(x.name == pin.name for x in pins) == 1:
            found.no_binary.append(pin.name)  # a wheel that came later is not what was locked
        if pin.index and not _PYPI.fullmatch(pin.index) and pin.index not in found.indexes:
            found.indexes.append(pin.index)
        if link := pin.find_links:
            link = link if "://" in link else _relative(path.parent / link, folder)
            found.find_links += [] if link in found.find_links else [link]
    found = combine(found)  # each line once
    bounds = python if isinstance(python, SpecifierSet) else SpecifierSet(str(python or ""))
    every = [(package_name(row["name"]), str(row["version"])) for row in rows if "version" in row]
    return ProjectLock(path, found, found, bounds, pins, every)


def _relative(path: Path, folder: Path) -> str:
    return dotted(os.path.relpath(path.resolve(), folder.resolve()))


def _requirement(pin: Pin, lock: Path, folder: Path) -> str | None:
    place = lock.parent / pin.path
    if pin.path and not pin.files:
        if is_project(place):
            return "-e " * pin.editable + _relative(place, folder)
        if place.resolve() != lock.parent.resolve():
            raise BadInput(f"{lock} takes {pin.name} from {pin.path}, where there is no project")
        warn(f"{lock} lies without its project, so {pin.name} itself is not installed")
        return None
    url = file_url(place, folder) if pin.path else pin.url
    line = f"{pin.name} @ {url}" if url else f"{pin.name}=={pin.version}"
    line += f" ; {pin.marker}" if pin.marker else ""
    with suppress(InvalidRequirement):  # in one spelling, whichever tool wrote it
        return str(Requirement(line))
    return line
