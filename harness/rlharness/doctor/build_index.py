"""Make the catalogue and the index from real releases: `nox -s index`."""

import gc
import gzip
import hashlib
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct
from packaging.version import Version

from rlharness.doctor.index import INDEX, History
from rlharness.doctor.indexing.histories import fold, trim_uses
from rlharness.doctor.indexing.imports import import_releases, importable
from rlharness.doctor.indexing.registry import Upload, new_session, uploads
from rlharness.doctor.indexing.sources import Contents, SourceReader
from rlharness.doctor.releases import CATALOGUE, Package, Release
from rlharness.doctor.rules import DATA
from rlharness.files import replace_file
from rlharness.paths import cache_folder

_PAIRED = {"jax", "dm-reverb", "dm-launchpad", "tensorflow-probability"}
_READERS = {
    "source": ["registry", "sources", "modules", "statements", "histories"],
    "import": ["imports", "histories"],
}


class Wanted(Struct, forbid_unknown_fields=True):
    modules: list[str] | None = None
    read: Literal["source", "import"] | None = None
    under: list[str] = []
    aliases: list[str] = []


class Reading(Struct):
    history: History
    needs: list[list[tuple[str, str]]]  # by release


def read_package(name: str, wanted: Wanted) -> tuple[Package, Reading | None]:
    modules = [name.replace("-", "_")] if wanted.modules is None else wanted.modules
    found = uploads(name, new_session())
    found = importable(found) if wanted.read == "import" else found
    reading = _cached_reading(name, wanted, modules, found) if wanted.read else None
    releases = [
        Release(
            str(upload.version),
            upload.day,
            (min(upload.pythons, default=0), max(upload.pythons, default=0)),
            "yanked" if upload.is_yanked else "",
            # Of several bounds on one package, the minimum that is checked on import counts.
            dict(sorted(reading.needs[number], key=lambda need: need[1].startswith(">=")))
            if reading and name in _PAIRED
            else {},
        )
        for number, upload in enumerate(found)
    ]
    print(f"{name}: {len(releases)} releases", flush=True)
    return Package(modules, wanted.aliases, reading is not None, releases), reading


def _cached_reading(name: str, wanted: Wanted, modules: list[str], found: list[Upload]) -> Reading:
    """A package is read again only if it has a new release, or the reader has changed."""
    digest = hashlib.sha256(repr([wanted, [upload.file.filename for upload in found]]).encode())
    for reader in _READERS[wanted.read or "source"]:
        digest.update((Path(__file__).parent / "indexing" / f"{reader}.py").read_bytes())
    path = cache_folder() / "index" / f"{name}-{digest.hexdigest()[:16]}.json"
    if not path.exists():
        if wanted.read == "import":
            contents = [Contents(release) for release in import_releases(name, found)]
        else:
            contents = list(map(SourceReader(modules, wanted.under, new_session()).read, found))
        history = fold([release.modules for release in contents], modules)
        needs = [release.needs for release in contents]
        replace_file(path, msgspec.json.encode(Reading(history, needs)))
    return msgspec.json.decode(path.read_bytes(), type=Reading)


def deleted_jaxlibs(jax: Package, reading: Reading, jaxlib: Package) -> list[Release]:
    """The registry has dropped most jaxlib releases, but the jax releases still name them."""
    known = {Version(release.version) for release in jaxlib.releases}
    deleted = []
    for release, needs in zip(jax.releases, reading.needs, strict=True):
        for version in sorted({Version(bound.lstrip("=>")) for _, bound in needs} - known):
            known.add(version)
            deleted.append(Release(str(version), release.day, release.pythons, "deleted"))
    return deleted


def main() -> None:
    gc.disable()  # millions of syntax nodes, none in a cycle
    table = tomllib.loads((DATA / "packages.toml").read_text("utf-8"))
    wanted = msgspec.convert(table, dict[str, Wanted])
    with ThreadPoolExecutor(4) as pool:
        results = dict(zip(wanted, pool.map(read_package, wanted, wanted.values()), strict=True))
    packages = {name: package for name, (package, _) in results.items()}
    readings = {name: reading for name, (_, reading) in results.items() if reading}
    packages["jaxlib"].deleted = deleted_jaxlibs(
        packages["jax"], readings["jax"], packages["jaxlib"]
    )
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
