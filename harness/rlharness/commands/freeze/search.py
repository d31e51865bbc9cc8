"""Finding the file from which a package was installed. pip does not record its index."""

import hashlib
import os
import tarfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_version
from pypi_simple import DistributionPackage

from rlharness.matrix.model import Matrix
from rlharness.model.errors import BadInput, CannotRun
from rlharness.model.locks import Lock
from rlharness.packages.installed import Installed, code_digests, parse_record
from rlharness.packages.locked_files import best_wheel
from rlharness.packages.requirements import read_requirements
from rlharness.registries import indexes, wheels
from rlharness.registries.sources import Places, Sources
from rlharness.system.files import is_remote, local_path
from rlharness.system.variables import expanded_where_set

_USUAL_FOLDERS = ("wheels", "wheelhouse", "vendor", "dist", ".")
_EMPTY = hashlib.sha256().hexdigest()


class Likeness(IntEnum):
    """How a file compares with what is installed."""

    UNRELATED = 0
    OTHER_BUILD = 1
    UNKNOWN = 2
    SAME = 3


@dataclass(frozen=True)
class Source:
    places: Places
    is_guess: bool = True  # nobody asked for it, so it need not answer

    @classmethod
    def link(cls, place: str | Path, *, is_guess: bool = True) -> "Source":
        return cls(Places([], [str(place)]), is_guess)

    @classmethod
    def index(cls, url: str, *, is_guess: bool = True) -> "Source":
        return cls(Places([url], []), is_guess)

    def files(self, name: str) -> list[DistributionPackage]:
        try:
            expanded = Sources(Path.cwd()).expanded
            places = Places(*(list(map(expanded, addresses)) for addresses in self.places))
            return indexes.files_of(name, places)
        except (CannotRun, BadInput):
            if self.is_guess:
                return []
            raise


class Found(NamedTuple):
    likeness: Likeness
    file: DistributionPackage
    source: Source


def given_sources(find_links: Sequence[str], urls: Sequence[str]) -> Iterator[Source]:
    for link in find_links:
        folder = local_path(expanded_where_set(link))
        if not (is_on_server(link) or folder.is_dir()):
            raise BadInput(f"--find-links: {link} is neither a folder nor a URL")
        yield Source.link(link if is_on_server(link) else folder.absolute(), is_guess=False)
    for url in urls:
        if not is_on_server(url):
            raise BadInput(f"--index: {url} is not a URL; for a folder, use --find-links")
        yield Source.index(url, is_guess=False)


def is_on_server(address: str) -> bool:
    """An address may be a `${NAME}`, and is kept as it is written."""
    return is_remote(expanded_where_set(address))


def likely_sources(matrix: Matrix) -> list[Source]:
    """The places that the project and pip's variables name. Folders come first."""
    lists = [stack.packages for stack in matrix.stacks.values()]
    with suppress(BadInput):
        lists.append(read_requirements(matrix.folder / "requirements.txt"))
    links = [*(link for one in lists for link in one.find_links), *_USUAL_FOLDERS]
    folders = Sources(matrix.folder, links).local_folders()
    # A server that only this user's variables name is not for the matrix to publish.
    given = os.environ.get("PIP_FIND_LINKS", "").split()
    given += os.environ.get("UV_FIND_LINKS", "").split(",")
    folders += [local_path(link).absolute() for link in given if link and not is_remote(link)]
    return [
        *map(Source.link, dict.fromkeys(filter(Path.is_dir, folders))),
        *map(Source.link, dict.fromkeys(filter(is_on_server, links))),
        *map(Source.index, dict.fromkeys(url for one in lists for url in one.indexes)),
    ]


def search(package: Installed, sources: Sequence[Source], like: Lock) -> Found | None:
    """The first file with the installed code, or else the likest. `like` says which wheels fit."""
    public = package.version.partition("+")[0]
    best = None
    for version in dict.fromkeys([package.version, public]):
        for found in _candidates(package, version, sources, like):
            if found.likeness == Likeness.SAME:
                return found
            best = found if best is None or found.likeness > best.likeness else best
        if best:
            break
    return best


def _candidates(
    package: Installed, version: str, sources: Sequence[Source], like: Lock
) -> Iterator[Found]:
    for source in sources:
        if file := chosen_file(source.files(package.name), version, like):
            yield Found(_likeness(package, file), file, source)


def chosen_file(
    files: Sequence[DistributionPackage], version: str, like: Lock
) -> DistributionPackage | None:
    """The file of that release that an install would take."""
    wanted = canonicalize_version(version)
    files = [file for file in files if canonicalize_version(file.version or "") == wanted]
    with suppress(ValueError):  # a wheel's name is not valid
        if wheel := best_wheel(files, like):
            return wheel
    return next((file for file in files if file.package_type == "sdist"), None)


def _likeness(package: Installed, file: DistributionPackage) -> Likeness:
    ours, theirs = package.digests, _digests_in(file) if package.digests else {}
    if not (ours and theirs):
        return Likeness.UNKNOWN
    if ours == theirs:
        return Likeness.SAME
    # Two builds of one project share some Python source, but no compiled file.
    source = {digest for path, digest in ours.items() if path.endswith(".py")} - {_EMPTY}
    if source and source.isdisjoint(theirs.values()):
        return Likeness.UNRELATED
    # What a source archive will build is not known, but it is the same project.
    return Likeness.OTHER_BUILD if file.package_type == "wheel" else Likeness.UNKNOWN


def _digests_in(file: DistributionPackage) -> dict[str, str]:
    """Empty if they cannot be read cheaply."""
    with suppress(zipfile.BadZipFile, tarfile.TarError, OSError, EOFError, BadInput):
        if file.package_type == "wheel" and not is_remote(file.url):
            with zipfile.ZipFile(local_path(file.url)) as wheel:
                records = map(wheel.read, filter(_is_record, wheel.namelist()))
                return code_digests(parse_record(b"".join(records).decode(errors="replace")))
        members = wheels.members(file)
        if file.package_type == "wheel":
            record = b"".join(one.read() for one in members if _is_record(one.path))
            return code_digests(parse_record(record.decode(errors="replace")))
        return {one.path: hashlib.sha256(one.read()).hexdigest() for one in members}
    return {}


def _is_record(path: str) -> bool:
    return path.endswith(".dist-info/RECORD") and path.count("/") == 1
