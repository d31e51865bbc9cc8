"""Files on this machine that a lock names, which can be rebuilt under the same name."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from msgspec.structs import replace
from packaging import tags
from packaging.utils import canonicalize_version, parse_sdist_filename, parse_wheel_filename

from rlharness.model.errors import BadInput
from rlharness.model.interpreter import PythonVersion
from rlharness.model.locks import Lock, PypiPackage
from rlharness.model.package_lists import package_name
from rlharness.model.targets import PLATFORMS
from rlharness.packages.local_projects import project_name
from rlharness.registries.sources import Sources

# Ends the name of the folder in which `freeze` keeps the files that are to be had nowhere else.
KEPT_FILES = ".files"


def changed_files(lock: Lock, sources: Sources) -> list[Path]:
    """The local files that an install would take, and whose hashes the lock does not hold."""
    linked = _linked_files(sources)
    return [
        path
        for package in lock.pypi
        for one in (package, *package.build)
        for path in _files_of(one, lock, linked, sources)
        if _sha256(path) not in one.sha256
    ]


def with_local_hashes(lock: Lock, sources: Sources) -> Lock:
    """A fresh lock that `changed_files` accepts, also where an index has the same release."""
    linked = _linked_files(sources)

    def completed(package: PypiPackage) -> PypiPackage:
        files = list(_files_of(package, lock, linked, sources))
        # Given both hashes, uv would install the index's file, and not the kept one.
        kept = [path for path in files if path.parent.suffix == KEPT_FILES]
        digests = {*([] if kept else package.sha256), *map(_sha256, files)}
        return replace(package, sha256=sorted(digests), build=list(map(completed, package.build)))

    return replace(lock, pypi=list(map(completed, lock.pypi)))


def require_own_name(lock: Lock, sources: Sources) -> None:
    """Raise if the name of the project beside the matrix has led to a registry's package."""
    if (own := project_name(sources.folder)) is None:
        return
    linked = _linked_files(sources)
    for one in lock.pypi:
        if one.name != package_name(own) or one.path or one.url:
            continue
        if set(one.sha256) - set(map(_sha256, _files_of(one, lock, linked, sources))):
            raise BadInput(
                f"{lock.stack} would take {one.pin} from a registry, but {own} is the name of "
                'the project in this folder: add "." or "-e ." to the requirements'
            )


_Linked = dict[tuple[str, str], list[tuple[Path, frozenset[tags.Tag]]]]


def _linked_files(sources: Sources) -> _Linked:
    """The find-links' files by name and version, each with its tags. A source archive has none."""
    linked: _Linked = {}
    for path in (path for folder in sources.local_folders() for path in folder.glob("*")):
        with suppress(ValueError):  # it is not a package
            if path.suffix == ".whl":
                name, version, _, its_tags = parse_wheel_filename(path.name)
            else:
                (name, version), its_tags = parse_sdist_filename(path.name), frozenset()
            linked.setdefault((name, canonicalize_version(version)), []).append((path, its_tags))
    return linked


def _files_of(
    package: PypiPackage, lock: Lock, linked: _Linked, sources: Sources
) -> Iterator[Path]:
    if package.url:
        if (path := sources.local_path(package.url)) and path.is_file():
            yield path
        return
    for path, its_tags in linked.get((package.name, canonicalize_version(package.version)), []):
        usable = any(_fits(tag, lock) for tag in its_tags) if its_tags else package.source
        if usable and path.is_file():
            yield path


def _fits(tag: tags.Tag, lock: Lock) -> bool:
    platform = f"any|{PLATFORMS[lock.platform].wheel_tags}"
    minor = PythonVersion(lock.python_minor).minor
    is_for_python = tag.abi in ("none", "abi3") or tag.interpreter == f"cp3{minor}"
    return is_for_python and re.fullmatch(platform, tag.platform) is not None


def _sha256(path: Path) -> str:
    status = path.stat()
    return _remembered_sha256(path, status.st_size, status.st_ctime_ns)


@lru_cache(maxsize=1024)  # each cell of a stack asks, and a wheel may have a gigabyte
def _remembered_sha256(path: Path, *_state: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
