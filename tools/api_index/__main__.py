"""Make the catalogue and the index from real releases: `nox -s index`."""

import gc
import gzip
import hashlib
import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date
from itertools import groupby
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct
from packaging.version import Version

from rlharness.knowledge.api_history import INDEX, History
from rlharness.model.targets import DEFAULT_PLATFORM
from rlharness.packages import python_source
from rlharness.packages.catalogue import CATALOGUE, PACKAGE_DATA, Package, to_row
from rlharness.packages.companions import companions
from rlharness.packages.published import parsed_requirements
from rlharness.packages.registry import Registry, archive_of, wheel_pythons
from rlharness.packages.releases import DatedRelease
from rlharness.registries.sources import Sources
from rlharness.registries.wheels import declared_requirements
from rlharness.system.cache import cache_folder
from rlharness.system.files import replace_file
from tools.api_index.histories import fold, trim_uses
from tools.api_index.imports import import_releases, importable
from tools.api_index.sources import Contents, SourceReader

_SINCE = date(2018, 1, 1)
# TFP is not compiled, but it checks the version of TensorFlow on import.
_PAIRED = {"tensorflow-probability", *(pair.package for pair in companions().pairs)}
_SOURCE_READER = ["sources", "modules", "histories"]
_IMPORT_READER = ["imports", "histories"]


class Wanted(Struct, forbid_unknown_fields=True):
    modules: list[str] | None = None
    read: Literal["source", "series", "import"] | None = None
    under: list[str] = []
    aliases: list[str] = []


class Reading(Struct):
    history: History
    needs: list[list[tuple[str, str]]]  # by release


def final_releases(name: str) -> list[DatedRelease]:
    """Those since 2018 that have a file to read, lowest version first."""
    return [
        DatedRelease(**vars(one))
        for one in Registry(Sources(Path.cwd())).of(name)
        if one.day and one.day >= _SINCE and not one.version.is_prerelease and archive_of(one)
    ]


def read_package(name: str, wanted: Wanted) -> tuple[Package, Reading | None]:
    """Its entry in the catalogue, and the history of its names if those are to be indexed."""
    modules = [name.replace("-", "_")] if wanted.modules is None else wanted.modules
    found = importable(final_releases(name)) if wanted.read == "import" else final_releases(name)
    if not found:
        raise SystemExit(f"The index lists no release of {name} with the day of its upload.")
    reading = _cached_reading(name, wanted, modules, found) if wanted.read else None
    if reading and name in _PAIRED:
        # Of several bounds on one package, the minimum that is checked on import counts.
        found = [
            replace(one, needs=dict(sorted(needs, key=lambda need: need[1].startswith(">="))))
            for one, needs in zip(found, reading.needs, strict=True)
        ]
    elif partners := {
        x.partner for x in companions().pairs if x.package == name and not x.same_version
    }:
        found = [replace(one, needs=_declared_bounds(one, partners)) for one in found]
    print(f"{name}: {len(found)} releases", flush=True)
    return Package(modules, wanted.aliases, reading is not None, list(map(to_row, found))), reading


def _declared_bounds(release: DatedRelease, partners: set[str]) -> dict[str, str]:
    wheels = [one for one in release.files if wheel_pythons(one.filename, DEFAULT_PLATFORM)]
    declared = parsed_requirements(declared_requirements(wheels))
    bounds = {one.name: str(one.specifier).partition("+")[0] for one in declared if one.specifier}
    return {name: bounds[name] for name in partners if name in bounds}


def _cached_reading(
    name: str, wanted: Wanted, modules: list[str], found: list[DatedRelease]
) -> Reading:
    if not (path := _cache_path(name, wanted, found)).exists():
        contents = _contents(name, wanted, modules, found)
        history = fold([release.modules for release in contents], modules)
        needs = [release.needs for release in contents]
        replace_file(path, msgspec.json.encode(Reading(history, needs)))
    return msgspec.json.decode(path.read_bytes(), type=Reading)


def _cache_path(name: str, wanted: Wanted, found: list[DatedRelease]) -> Path:
    """A package is read again only if it has a new release, or its reader has changed."""
    files = [file.filename for file in map(archive_of, found) if file]
    digest = hashlib.sha256(repr([wanted, files, companions()]).encode())
    digest.update(Path(python_source.__file__).read_bytes())
    for reader in _IMPORT_READER if wanted.read == "import" else _SOURCE_READER:
        digest.update((Path(__file__).parent / f"{reader}.py").read_bytes())
    return cache_folder() / "index" / f"{name}-{digest.hexdigest()[:16]}.json"


def _contents(
    name: str, wanted: Wanted, modules: list[str], found: list[DatedRelease]
) -> list[Contents]:
    if wanted.read == "import":
        return [Contents(release) for release in import_releases(name, found)]
    reader = SourceReader(modules, wanted.under)
    if wanted.read == "source":
        return list(map(reader.read, found))
    series = [list(group) for _, group in groupby(found, lambda one: one.version.release[:2])]
    return [contents for group in series for contents in [reader.read(group[-1])] * len(group)]


def restore_jaxlib(jaxlib: Package, jax: Package, reading: Reading) -> None:
    """The registry has dropped most of its releases, and has one under a later date.

    The jax releases still name them all.
    """
    listed = {release.version: release for release in jaxlib.releases}
    for release, needs in zip(jax.releases, reading.needs, strict=True):
        for version in sorted({Version(bound.lstrip("=>")) for _, bound in needs}):
            gone = DatedRelease(version, release.day, wheels=release.wheels, deleted=True)
            known = listed.get(version, gone)
            listed[version] = replace(known, day=min(known.day, release.day))
    jaxlib.rows = [to_row(one) for one in listed.values() if not one.deleted]
    jaxlib.deleted = [to_row(one) for one in listed.values() if one.deleted]


def main() -> None:
    gc.disable()  # millions of syntax nodes, none in a cycle
    table = tomllib.loads((PACKAGE_DATA / "packages.toml").read_text("utf-8"))
    wanted = msgspec.convert(table, dict[str, Wanted])
    with ThreadPoolExecutor(4) as pool:
        results = dict(zip(wanted, pool.map(read_package, wanted, wanted.values()), strict=True))
    packages = {name: package for name, (package, _) in results.items()}
    readings = {name: reading for name, (_, reading) in results.items() if reading}
    restore_jaxlib(packages["jaxlib"], packages["jax"], readings["jax"])
    owners = {
        f"{module}.": reading.history
        for name, reading in readings.items()
        for module in packages[name].modules
    }

    def owner_of(used: str) -> History | None:
        return next((owner for root, owner in owners.items() if used.startswith(root)), None)

    for name, reading in readings.items():
        trim_uses(reading.history, owner_of)
        text = msgspec.json.encode(reading.history, order="sorted")
        replace_file(INDEX / f"{name}.json.gz", gzip.compress(text, mtime=0))
    rows = [msgspec.json.encode({name: packages[name]})[1:-1] for name in sorted(packages)]
    replace_file(CATALOGUE, b"{\n" + b",\n".join(rows) + b"\n}\n")


if __name__ == "__main__":
    main()
