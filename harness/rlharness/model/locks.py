"""The lock format: all that an environment is built from, one package to a line."""

import hashlib
import json
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from rlharness.model.package_lists import pypi_name
from rlharness.model.stacks import Patch, Table
from rlharness.model.targets import DEFAULT_PLATFORM, Device, Target, uv_platform


def is_rows(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict) for item in value)


def toml_value(value: Any, indent: str = "") -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{k} = {toml_value(v, indent)}" for k, v in value.items()) + " }"
    if is_rows(value):
        rows = "".join(f"{indent}  {toml_value(row, indent + '  ')},\n" for row in value)
        return f"[\n{rows}{indent}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")


LOCK_FORMAT = 1

Sha256 = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z")]
Word = Annotated[str, Meta(pattern=r"^\w[\w.+!-]*\Z")]


class CondaPackage(Table, kw_only=True):
    name: Word
    version: Word
    file: Annotated[str, Meta(pattern=r"^[a-z][a-z0-9-]*/\w[\w.+!-]*\Z")]
    sha256: Sha256
    python_package: bool = False

    @property
    def build(self) -> str:
        return self.file.removesuffix(".conda").removesuffix(".tar.bz2").rpartition("-")[2]


class PypiPackage(Table, kw_only=True):
    name: Word
    version: Word
    url: Annotated[str, Meta(pattern=r"^[\w$]\S*\Z")] | None = None  # git at a commit, or a file
    revision: str | None = None  # the branch or tag that led to the commit
    path: Annotated[str, Meta(pattern=r"^\.[^\x00-\x1f]*\Z")] | None = None  # from the matrix
    editable: bool = False
    sha256: list[Sha256] = []
    source: bool = False  # it has no wheel for this stack
    mended: bool = False  # its metadata is invalid, and is put right once it is built
    build: "list[PypiPackage]" = []  # what building it needs

    @property
    def is_git(self) -> bool:
        return (self.url or "").startswith("git+")

    @property
    def pin(self) -> str:
        if self.path:
            return f"-e {self.path}" if self.editable else self.path
        return f"{self.name} @ {self.url}" if self.url else f"{self.name}=={self.version}"

    @property
    def hashed_pin(self) -> str:
        return " ".join([self.pin, *(f"--hash=sha256:{digest}" for digest in self.sha256)])


class Lock(Table, kw_only=True):
    format: int
    stack: str
    platform: str = DEFAULT_PLATFORM
    device: Device
    inputs: str  # a digest of what was asked for; the lock is stale when that changes
    python: Annotated[str, Meta(pattern=r"^3\.\d+\.\w+\Z")]
    glibc: Annotated[str, Meta(pattern=r"^2\.\d+\Z")]
    added: list[str] = []  # the requirements that `env --with` added to the stack's own
    find_links: list[str] = []
    indexes: list[str] = []
    patches: list[Patch] = []
    conda: list[CondaPackage] = []
    pypi: list[PypiPackage] = []

    @property
    def target(self) -> Target:
        return Target(self.platform, self.device)

    @property
    def uv_platform(self) -> str:
        return uv_platform(self.platform, self.glibc)

    @property
    def versions(self) -> dict[str, str]:
        """Every Python package, whichever registry it comes from."""
        from_conda = {pypi_name(p.name): p.version for p in self.conda if p.python_package}
        return dict(sorted((from_conda | {p.name: p.version for p in self.pypi}).items()))

    @property
    def projects(self) -> list[PypiPackage]:
        """The packages that come from folders of the user's."""
        return [package for package in self.pypi if package.path]

    @property
    def python_minor(self) -> str:
        return self.python.rpartition(".")[0]

    def site_packages(self, prefix: Path) -> Path:
        return prefix / "lib" / f"python{self.python_minor}" / "site-packages"

    @property
    def content_digest(self) -> str:
        """A hash that is the same for any two locks that build the same environment."""
        content = msgspec.json.encode([self.glibc, self.patches, self.conda, self.pypi])
        return hashlib.sha256(content).hexdigest()

    @property
    def sha256(self) -> str:
        """The hash of the lock's file, as `rlharness lock` writes it."""
        return hashlib.sha256(render_lock(self).encode()).hexdigest()


def render_lock(lock: Lock) -> str:
    lines = ["# Written by `rlharness lock`. To change it, change matrix.toml."]
    for key, value in msgspec.to_builtins(lock).items():
        lines += (
            ["", f"{key} = {toml_value(value)}"]
            if is_rows(value)
            else [f"{key} = {toml_value(value)}"]
        )
    return "\n".join(lines) + "\n"
