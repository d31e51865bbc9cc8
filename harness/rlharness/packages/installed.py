"""The packages of an environment, as their installers recorded them."""

import base64
import csv
import hashlib
import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import Distribution, distributions
from pathlib import Path

import msgspec
from packaging.direct_url import DirectUrl, DirectUrlValidationError, DirInfo
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from rlharness.packages.published import parsed_requirements
from rlharness.system.files import local_path

SITE_FOLDERS = ("site-packages", "dist-packages")
# Careless wheels drop these beside their package, and scripts go to ../../../bin, or to bin
# in a folder that is no environment. Nothing imports them.
_STRAY_FOLDERS = {"..", "bin", "doc", "docs", "example", "examples", "test", "tests"}


@dataclass
class Installed:
    name: str
    version: str
    metadata: Path  # its .dist-info or .egg-info
    distribution: Distribution

    @property
    def pin(self) -> str:
        return f"{self.name}=={self.version}"

    @property
    def site(self) -> Path:
        return self.metadata.parent

    def text(self, name: str) -> str:
        with suppress(OSError, ValueError):
            return self.distribution.read_text(name) or ""
        return ""

    @cached_property
    def requires(self) -> list[Requirement]:
        return parsed_requirements(self.distribution.requires or [])

    @cached_property
    def record(self) -> dict[str, str]:
        """The files that its installer listed, from `site`, each with its SHA-256 or with ""."""
        if record := parse_record(self.text("RECORD")):
            return record
        listed = self.text("installed-files.txt").splitlines()  # as pip left after setup.py
        return {os.path.relpath(self.metadata / line, self.site): "" for line in listed if line}

    @cached_property
    def digests(self) -> dict[str, str]:
        """The SHA-256 of each file of code, as it was installed or else as it is now."""
        if recorded := code_digests(self.record):
            return recorded
        patterns = [one for top in self.top_level for one in (f"{top}.py", f"{top}/**/*.py")]
        files = (path for pattern in patterns for path in self.site.glob(pattern))
        return {str(path.relative_to(self.site)): sha256_of(path) or "" for path in files}

    @property
    def top_level(self) -> set[str]:
        """The names that it is likely to be imported by."""
        names = self.text("top_level.txt").split() or [self.name.replace("-", "_")]
        return set(filter(str.isidentifier, names))

    @property
    def folder(self) -> Path | None:
        """The project that it was installed from."""
        if not (self.origin and self.origin.dir_info):
            return None
        return (local_path(self.origin.url) / (self.origin.subdirectory or "")).resolve()

    @property
    def is_editable(self) -> bool:
        return bool(self.origin and self.origin.dir_info and self.origin.dir_info.editable)

    @cached_property
    def origin(self) -> DirectUrl | None:
        """None for a package from an index."""
        with suppress(msgspec.DecodeError, DirectUrlValidationError):
            return DirectUrl.from_dict(msgspec.json.decode(self.text("direct_url.json"), type=dict))
        # `setup.py develop` records nothing, and leaves the metadata beside the source.
        if self.metadata.suffix == ".egg-info" and self.site.name not in SITE_FOLDERS:
            for folder in (self.site, self.site.parent):
                if (folder / "setup.py").is_file() or (folder / "pyproject.toml").is_file():
                    return DirectUrl(
                        url=folder.absolute().as_uri(), dir_info=DirInfo(editable=True)
                    )
        return None

    @property
    def glibc_minor(self) -> int:
        """The x of the oldest glibc 2.x that its wheel runs on, or 0."""
        return min(map(int, re.findall(r"manylinux_2_(\d+)", self.text("WHEEL"))), default=0)


def read_installed(path: Sequence[str]) -> dict[str, Installed]:
    """Of two with one name, the first on the path wins, and within a folder the last installed."""
    found: dict[str, Installed] = {}
    for entry in path:
        for package in sorted(_packages_in(entry), key=_installed_at, reverse=True):
            found.setdefault(package.name, package)
    return dict(sorted(found.items()))


def _packages_in(entry: str) -> Iterator[Installed]:
    for one in distributions(path=[entry]):
        if (metadata := one.metadata) and "Name" in metadata and "Version" in metadata:
            place = Path(str(vars(one)["_path"]))  # no public member says where it lies
            yield Installed(canonicalize_name(metadata["Name"]), metadata["Version"], place, one)


def _installed_at(package: Installed) -> float:
    return package.metadata.stat().st_mtime if package.metadata.exists() else 0


@dataclass
class OnDisk:
    """What the packages on a Python's path declare, read when it is first asked for."""

    path: Sequence[str]
    replaced: frozenset[str] = frozenset()  # a plan has put other releases in their place

    def without(self, packages: Collection[str]) -> "OnDisk":
        other = OnDisk(self.path, self.replaced.union(packages))
        other._installed = self._installed
        return other

    @cached_property
    def _installed(self) -> dict[str, Installed]:
        return read_installed(self.path)

    def requirements(self, package: str) -> list[Requirement] | None:
        if package in self.replaced or package not in self._installed:
            return None
        return self._installed[package].requires

    def read_all(self) -> None:
        """So that later answers hold for the environment as it is now."""
        for package in self._records:
            self.requirements(package)

    def provider(self, module: str) -> str | None:
        """The package with a file of that module, or else of its first two parts, or its first."""
        parts = module.split(".")
        for stem in ("/".join(parts[:2]), parts[0]):
            for name, record in self._records.items():
                if f"\n{stem}/" in record or f"\n{stem}." in record:
                    return name
        return None

    @cached_property
    def _records(self) -> dict[str, str]:
        return {name: f"\n{one.text('RECORD')}" for name, one in self._installed.items()}


def parse_record(text: str) -> dict[str, str]:
    """A package's files, from site-packages, each with its SHA-256 in hex or else with ""."""
    digests = {}
    with suppress(csv.Error):
        for file, *rest in filter(None, csv.reader(text.splitlines())):
            digests[file] = _in_hex(rest[0]) if rest else ""
    return digests


def _in_hex(recorded: str) -> str:
    algorithm, _, digest = recorded.partition("=")
    if algorithm == "sha256":
        with suppress(ValueError):  # some wheels give it in hex already
            return digest if len(digest) == 64 else base64.urlsafe_b64decode(f"{digest}=").hex()
    return ""


def is_importable(file: str) -> bool:
    top, _, inner = file.partition("/")
    if inner:
        return not (top in _STRAY_FOLDERS or top.endswith(".data") or file.endswith(".pyc"))
    return file.endswith((".py", ".so"))


def code_digests(record: dict[str, str]) -> dict[str, str]:
    """Of a RECORD, the files of code, by the paths that they have once they are installed."""
    files = {re.sub(r"^[^/]*\.data/(pure|plat)lib/", "", x): record[x] for x in record}
    return {
        file: digest
        for file, digest in files.items()
        if digest and is_importable(file) and (file.endswith(".py") or is_compiled(file))
    }


def is_compiled(file: str) -> bool:
    return re.search(r"\.(dylib|so(\.\d+)*)$", file) is not None


def sha256_of(path: Path) -> str | None:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None
