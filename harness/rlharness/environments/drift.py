"""How the files in an environment's folder differ from what its lock installs."""

import hashlib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from importlib.metadata import PathDistribution
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
from packaging.utils import canonicalize_version

from rlharness.environments.file_owners import conda_records, owner_of, read_record
from rlharness.environments.furnish import STARTUP
from rlharness.model.locks import Lock, PypiPackage
from rlharness.model.package_lists import pypi_name
from rlharness.system.files import digest_of, replace_file
from rlharness.system.seal import ABSENT, entries_under, file_digests, is_bytecode

BASELINE = "etc/rlharness-baseline.json"
_OF_THE_INSTALLER = re.compile(
    r"\.dist-info/(RECORD|INSTALLER|REQUESTED|direct_url\.json|uv_\w+\.json)$"
)

Kind = Literal["missing", "replaced", "added", "lost", "edited", "unpatched", "stray"]
_WORDING: dict[Kind, str] = {
    "missing": "{package} is missing",
    "replaced": "{package} {detail}",
    "added": "{package} {detail} is not in the lock",
    "lost": "{package} has lost {files}",
    "edited": "{package} has edits in {files}",
    "unpatched": "{package} lacks the lock's patch of {files}",
    "stray": "no package owns {files}",
}


class Difference(NamedTuple):
    kind: Kind
    package: str  # empty for stray files
    files: tuple[str, ...] = ()  # from the folder
    detail: str = ""

    def __str__(self) -> str:
        more = f" and {len(self.files) - 3} more" if len(self.files) > 3 else ""
        files = ", ".join(self.files[:3]) + more
        return _WORDING[self.kind].format(package=self.package, detail=self.detail, files=files)


class Baseline(msgspec.Struct):
    """What we installed, where the installers' own records do not tell. Old folders have none."""

    builds: dict[str, str] = {}  # pip writes a true RECORD for any other wheel of that version
    files: dict[str, str] = {}  # those that are patched, misstated, or hold the folder's path
    with_path: list[str] = []  # the last of those

    @classmethod
    def of(cls, folder: Path) -> "Baseline":
        try:
            return msgspec.json.decode((folder / BASELINE).read_bytes(), type=cls)
        except (OSError, msgspec.DecodeError):
            return cls()

    def write(self, folder: Path) -> None:
        replace_file(folder / BASELINE, msgspec.json.encode(self))


class Package(NamedTuple):
    name: str
    version: str
    files: dict[str, str]  # from the folder, each with its SHA-256 or else ""
    with_path: set[str]  # those that may hold the folder's path
    conda_file: str = ""

    @property
    def build(self) -> str:
        """The same for every install of one wheel."""
        own = (x for x in self.files.keys() - self.with_path if not _OF_THE_INSTALLER.search(x))
        return digest_of({file: self.files[file] for file in own})


def packages_in(folder: Path, lock: Lock) -> list[Package]:
    """As their installers recorded them. Bytecode is left out."""
    found = []
    for record in conda_records(folder):
        paths = record.paths_data.paths
        folders = {x.path for x in paths if x.path_type == "directory"}
        files = dict.fromkeys(set(record.files) - folders, "")
        files |= {x.path: x.sha256 or "" for x in paths if x.path_type == "hardlink"}
        files = {file: digest for file, digest in files.items() if not is_bytecode(file)}
        with_path = {x.path for x in paths if x.prefix_placeholder or "entry_point" in x.path_type}
        found.append(Package(record.name, record.version, files, with_path, record.fn))
    from_conda = {file for package in found for file in package.files}
    site = lock.site_packages(Path())
    for path in sorted((folder / site).glob("*.*-info")):
        about = f"{site}/{path.name}"
        if not from_conda.isdisjoint([about, f"{about}/METADATA", f"{about}/PKG-INFO"]):
            continue
        files = {
            os.path.normpath(f"{site}/{file}"): digest
            for file, digest in read_record(path).items()
            if not is_bytecode(file)
        }
        metadata = PathDistribution(path).metadata
        if metadata and "Version" in metadata and (files or path.suffix == ".egg-info"):
            scripts = {file for file in files if file.startswith("bin/")}
            found.append(
                Package(owner_of(path.with_suffix("")), metadata["Version"], files, scripts)
            )
    return found


def record_baseline(folder: Path, lock: Lock, only: Collection[str] | None = None) -> None:
    """Note the state of the packages that were just installed: of all, or of `only` these."""
    baseline = Baseline.of(folder)
    every = packages_in(folder, lock)
    packages = [x for x in every if only is None or x.name in only]
    owners = Counter(file for package in every for file in package.files)
    patched = {f"{lock.site_packages(Path())}/{patch.file}" for patch in lock.patches}
    real = {  # rattler has just compared these with their digests
        file: digest
        for package in packages
        if package.conda_file
        for file, digest in package.files.items()
        if digest and owners[file] == 1 and not (file in patched or file in package.with_path)
    }
    real |= file_digests(folder, [file for x in packages for file in x.files if file not in real])
    for package in packages:
        if not package.conda_file:
            baseline.builds[package.name] = package.build
        for file, digest in package.files.items():
            baseline.files.pop(file, None)
            is_installers = _OF_THE_INSTALLER.search(file)
            if file in package.with_path or not (digest == real[file] or is_installers):
                baseline.files[file] = real[file]
    baseline.with_path = sorted(set(baseline.with_path).union(*(x.with_path for x in packages)))
    baseline.write(folder)


def differences(folder: Path, lock: Lock) -> list[Difference]:
    """Empty if the folder has the lock's packages, and their files as they were installed.

    It reads every file, and needs neither the network nor the cache.
    """
    baseline, packages = Baseline.of(folder), packages_in(folder, lock)
    found = [*_of_packages(lock, packages, baseline)]
    others = {one.package for one in found if one.kind in ("replaced", "missing")}
    if "pip" not in lock.versions:  # `furnish` adds it
        others.add("pip")
    compared = [x for x in packages if pypi_name(x.name) not in others]
    found += _of_files(folder, lock, compared, baseline)
    owned = {file for package in packages for file in package.files}
    library = str(lock.site_packages(Path()).parent)
    if stray := sorted(
        name
        for name, entry in entries_under(folder, library)
        if not (name in owned or is_bytecode(name) or entry.name.startswith(f"{STARTUP}."))
    ):
        found.append(Difference("stray", "", tuple(stray)))
    return found


def _of_packages(lock: Lock, packages: list[Package], baseline: Baseline) -> Iterator[Difference]:
    from_conda = {x.conda_file: x for x in packages if x.conda_file}
    wanted = {one.file.partition("/")[2]: one for one in lock.conda}
    for file, one in wanted.items():
        if file not in from_conda and one.name not in {x.name for x in from_conda.values()}:
            yield Difference("missing", one.name)
    versions = lock.versions | {one.name: one.version for one in lock.conda}
    locked = {one.name: one for one in lock.pypi}
    for package in packages:
        name, version = package.name, package.version
        if package.conda_file in wanted or (name == "pip" and name not in versions):
            continue
        if name not in versions:
            yield Difference("added", name, detail=version)
        elif package.conda_file or name not in locked or not _fits(package, locked[name], baseline):
            is_same = canonicalize_version(version) == canonicalize_version(versions[name])
            detail = f"is {version}, and the lock has {versions[name]}"
            other_build = f"{version} is another build than the lock's"
            yield Difference("replaced", name, detail=other_build if is_same else detail)
    present = {package.name for package in packages}
    yield from (Difference("missing", name) for name in locked if name not in present)


def _fits(package: Package, locked: PypiPackage, baseline: Baseline) -> bool:
    if locked.path:  # a folder of the user's, whose version and files move on
        return True
    if canonicalize_version(package.version) != canonicalize_version(locked.version):
        return False
    if build := baseline.builds.get(package.name):
        return build == package.build
    is_direct = any(file.endswith(".dist-info/direct_url.json") for file in package.files)
    return not is_direct or bool(locked.url or locked.mended)


def _of_files(
    folder: Path, lock: Lock, packages: list[Package], baseline: Baseline
) -> Iterator[Difference]:
    recorded = defaultdict(set)  # two packages may both have a file that nothing imports
    for package in packages:
        for file, digest in package.files.items():
            is_unknown = file in package.with_path and file not in baseline.files
            recorded[file].add("" if is_unknown else digest)
    real = file_digests(folder, list(recorded))
    patched = {f"{lock.site_packages(Path())}/{patch.file}" for patch in lock.patches}

    def change_of(file: str) -> Kind | None:
        if real[file] == baseline.files.get(file):
            return None
        if real[file] == ABSENT:
            return "lost"
        if real[file] in recorded[file]:
            return "unpatched" if file in patched else None
        possible = _originals(folder, file, lock) if file in patched else {""}
        return "edited" if file in baseline.files or recorded[file].isdisjoint(possible) else None

    for package in packages:
        changes: Mapping[Kind | None, list[str]] = defaultdict(list)
        for file in sorted(package.files):
            changes[change_of(file)].append(file)
        yield from (Difference(x, package.name, tuple(changes[x])) for x in changes if x)


def _originals(folder: Path, file: str, lock: Lock) -> set[str]:
    """The digests that the file may have had, if the lock's patches were its only changes."""
    contents = [(folder / file).read_bytes()]
    for patch in reversed(lock.patches):
        if lock.site_packages(Path()) / patch.file == Path(file):
            old, new = patch.old.encode(), re.compile(re.escape(patch.new.encode()))
            places = ((text, found) for text in contents for found in new.finditer(text))
            contents = [x[: at.start()] + old + x[at.end() :] for x, at in islice(places, 1000)]
    return {hashlib.sha256(content).hexdigest() for content in contents}
