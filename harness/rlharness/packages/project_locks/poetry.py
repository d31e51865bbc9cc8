"""poetry.lock. Since Poetry 2 it says where each package is needed; before, that is worked out."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet
from poetry.core.constraints.version import Version, VersionRange, parse_constraint
from poetry.core.factory import Factory
from poetry.core.packages.dependency import Dependency

from rlharness.model.errors import BadInput
from rlharness.model.package_lists import package_name
from rlharness.model.targets import PLATFORMS
from rlharness.packages.project_locks.pins import (
    PYTHONS,
    Pin,
    ProjectLock,
    Wanted,
    file_name,
    git_url,
    lock_of,
    marker_for,
    marker_given,
    sha256_in,
)
from rlharness.packages.pyproject import Pyproject, read_toml

Row = dict[str, Any]
_OF_A_DEPENDENCY = ("version", "python", "platform", "markers", "extras", "optional")


def read(path: Path, folder: Path, wanted: Wanted) -> ProjectLock:
    document, beside = read_toml(path), path.with_name("pyproject.toml")
    rows, metadata = document.get("package", []), document.get("metadata", {})
    if not (rows or metadata):
        raise BadInput(f"{path} lists no package: write it again with `poetry lock`")
    if str(version := metadata.get("lock-version", "1")).partition(".")[0] not in ("1", "2"):
        raise BadInput(f"{path} has the lock-version {version}, and only 1.x and 2.x can be read")
    project = Pyproject(beside) if beside.is_file() else None
    tables = project.poetry_groups() if project else {}
    known = {*tables, *(group for row in rows for group in row.get("groups", ()))}
    extras, groups = wanted.among(document.get("extras", {}), known)
    groups |= known.difference(project.optional_poetry_groups() if project else ())
    python = _bounds(metadata.get("python-versions", "*"))
    if all("groups" in row for row in rows):
        marked = [(row, _marker(row, extras, groups)) for row in rows]
    else:
        named = {package_name(name) for extra in extras for name in document["extras"][extra]}
        roots = [x for group in groups for x in _dependencies(tables.get(group, {}))]
        roots = [
            x for x in roots if x.name != "python" and (not x.is_optional() or x.name in named)
        ]
        roots = roots or _unneeded(rows)
        marked = list(_Graph(rows).marked(roots, python))
    files = {package_name(name): listed for name, listed in metadata.get("files", {}).items()}
    pins = [_pin(row, marker, files) for row, marker in marked if marker is not None]
    if project and (own := project.poetry_package()):
        pins.append(Pin(own, path=".", editable=True))
    lock = lock_of(path, folder, python, pins, rows)
    lock.groups = wanted.groups_in(known)
    return lock


def _bounds(text: str) -> SpecifierSet:
    """Standard bounds have no `or`, so the series between two ranges are each ruled out."""
    allowed = parse_constraint(text)
    if allowed.is_any():
        return SpecifierSet()
    if isinstance(allowed, Version):  # Poetry reads "3.9" as 3.9.0, but its authors mean any 3.9
        return SpecifierSet(f"=={allowed}{'.*' * (allowed.precision < 3)}")
    if isinstance(allowed, VersionRange):
        return SpecifierSet(str(allowed))
    gaps = [x for x in PYTHONS if not allowed.allows_any(parse_constraint(f"{x}.*"))]
    return SpecifierSet(",".join(f"!={series}.*" for series in gaps))


def _marker(row: Row, extras: set[str], groups: set[str]) -> str | None:
    given = row.get("markers", "")
    markers = [
        marker_given(given if isinstance(given, str) else given.get(group, ""), extras, ())
        for group in row["groups"]
        if group in groups
    ]
    if not (left := [marker for marker in dict.fromkeys(markers) if marker is not None]):
        return None
    return "" if "" in left else " or ".join(f"({marker})" for marker in left)


def _pin(row: Row, marker: str, old_files: Mapping[str, list[Row]]) -> Pin:
    pin, source = Pin(row["name"], row["version"], marker), row.get("source", {})
    listed = row.get("files") or old_files.get(pin.name, [])
    pin.files = {file_name(entry): sha256_in(entry["hash"]) for entry in listed}
    match source.get("type"):
        case "git":
            commit = source.get("resolved_reference") or source["reference"]
            pin.url, pin.files = git_url(source["url"], commit, source.get("subdirectory")), {}
        case "directory":
            pin.path, pin.editable, pin.files = source["url"], row.get("develop", False), {}
        case "file":
            pin.path, pin.files = source["url"], pin.files or {source["url"]: ""}
        case "url":
            inside = source.get("subdirectory")
            pin.url = source["url"] + (f"#subdirectory={inside}" if inside else "")
        case _ if source.get("url", "").endswith(".html"):
            pin.find_links = source["url"]
        case _:
            pin.index = source.get("url", "")
    return pin


def _dependencies(table: Mapping[str, Any]) -> Iterator[Dependency]:
    for name, value in table.items():
        for entry in value if isinstance(value, list) else [value]:
            entry = {"version": entry} if isinstance(entry, str) else entry
            kept = {key: entry[key] for key in _OF_A_DEPENDENCY if key in entry}
            if "://" in kept.setdefault("version", "*"):
                kept["version"] = "*"
            yield Factory.create_dependency(name, kept)


def _unneeded(rows: list[Row]) -> list[Dependency]:
    """With no pyproject.toml, the project is taken to require what no other package does."""
    needs = (need for row in rows for need in _dependencies(row.get("dependencies", {})))
    needed = {need.name for need in needs if not need.is_optional()}
    names = {package_name(row["name"]) for row in rows if not row.get("optional")}
    return [Dependency(name, "*") for name in sorted(names - needed)]


class _Graph:
    """The packages of a lock from before Poetry 2, which are known by their place in it."""

    def __init__(self, rows: list[Row]) -> None:
        self._rows = rows
        self._needs = [list(_dependencies(row.get("dependencies", {}))) for row in rows]
        self._versions = [Version.parse(row["version"]) for row in rows]
        self._newest_first = defaultdict(list)
        for place in sorted(range(len(rows)), key=self._versions.__getitem__, reverse=True):
            self._newest_first[package_name(rows[place]["name"])].append(place)

    def marked(self, roots: list[Dependency], python: SpecifierSet) -> Iterator[tuple[Row, str]]:
        """Each package that is needed on some platform and Python, with a marker for those."""
        pythons = [x for x in PYTHONS if any(f"{x}.{patch}" in python for patch in range(50))]
        needed: dict[int, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for name, platform in PLATFORMS.items():
            for series in pythons:
                for place in self._reached(roots, platform.markers(series)):
                    needed[place][name].append(series)
        for place, where in sorted(needed.items()):
            yield self._rows[place], marker_for(where, pythons)

    def _reached(self, roots: list[Dependency], values: dict[str, str]) -> list[int]:
        """A lock may hold several versions of a package. Poetry takes the newest that fits."""
        python = Version.parse(values["python_full_version"])
        ruled_out = {
            place
            for place, row in enumerate(self._rows)
            if len(self._newest_first[package_name(row["name"])]) > 1
            and not parse_constraint(row.get("python-versions", "*")).allows(python)
        }
        while True:
            chosen: dict[str, int] = {}
            seen, before = set(), len(ruled_out)
            pending = [need for need in roots if need.marker.validate(values)]
            while pending and len(ruled_out) == before:
                need = pending.pop()
                left = [x for x in self._newest_first[need.name] if x not in ruled_out]
                if not left:
                    continue
                place = chosen[need.name] = left[0]
                if left[1:] and not need.constraint.allows(self._versions[place]):
                    ruled_out.add(place)
                elif (place, need.extras) not in seen:
                    seen.add((place, need.extras))
                    pending += self._needs_of(place, need.extras, values)
            if len(ruled_out) == before:
                return list(chosen.values())

    def _needs_of(
        self, place: int, extras: frozenset[str], values: dict[str, str]
    ) -> list[Dependency]:
        tables = self._rows[place].get("extras", {}).items()
        added = {package_name(x) for name, xs in tables if package_name(name) in extras for x in xs}
        return [
            need
            for need in self._needs[place]
            if (not need.is_optional() or need.name in added)
            and need.marker.validate({**values, "extra": extras})
        ]
