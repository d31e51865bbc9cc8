"""The lock format: all that an environment is built from, one package to a line."""

import hashlib
import json
import tomllib
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from rlharness.errors import BadInput
from rlharness.files import read_text
from rlharness.matrix.model import Device, Patch, Table

FORMAT = 1

Sha256 = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z")]
Word = Annotated[str, Meta(pattern=r"^\w[\w.+!-]*\Z")]


class CondaPackage(Table, kw_only=True):
    name: Word
    version: Word
    file: Annotated[str, Meta(pattern=r"^(linux-64|noarch)/\w[\w.+!-]*\Z")]
    sha256: Sha256
    python_package: bool = False

    @property
    def build(self) -> str:
        return self.file.removesuffix(".conda").removesuffix(".tar.bz2").rpartition("-")[2]


class PypiPackage(Table, kw_only=True):
    name: Word
    version: Word
    url: Annotated[str, Meta(pattern=r"^\w\S*\Z")] | None = None  # git at a commit, or one file
    revision: str | None = None  # the branch or tag that led to the commit
    sha256: list[Sha256] = []
    source: bool = False  # it has no wheel for this stack
    mended: bool = False  # its metadata is invalid, and is put right once it is built
    build: "list[PypiPackage]" = []  # what building it needs

    @property
    def is_git(self) -> bool:
        return (self.url or "").startswith("git+")

    @property
    def pin(self) -> str:
        return f"{self.name} @ {self.url}" if self.url else f"{self.name}=={self.version}"

    @property
    def hashed_pin(self) -> str:
        return " ".join([self.pin, *(f"--hash=sha256:{digest}" for digest in self.sha256)])


class Lock(Table, kw_only=True):
    format: int
    stack: str
    device: Device
    inputs: str  # a digest of what was asked for; the lock is stale when that changes
    python: Annotated[str, Meta(pattern=r"^3\.\d+\.\w+\Z")]
    glibc: Annotated[str, Meta(pattern=r"^2\.\d+\Z")]
    find_links: list[str] = []
    indexes: list[str] = []
    patches: list[Patch] = []
    conda: list[CondaPackage] = []
    pypi: list[PypiPackage] = []

    @property
    def versions(self) -> dict[str, str]:
        """Every Python package, whichever registry it comes from."""
        from_conda = {p.name: p.version for p in self.conda if p.python_package}
        return dict(sorted((from_conda | {p.name: p.version for p in self.pypi}).items()))

    @property
    def python_minor(self) -> str:
        return self.python.rpartition(".")[0]

    @property
    def content_digest(self) -> str:
        """The same for any two locks that build the same environment."""
        content = msgspec.json.encode([self.glibc, self.patches, self.conda, self.pypi])
        return hashlib.sha256(content).hexdigest()

    @property
    def sha256(self) -> str:
        """That of its file, as `rlharness lock` writes it."""
        return hashlib.sha256(render_lock(self).encode()).hexdigest()


# Each cell of a stack reads its lock and its parents' locks, to tell whether they are stale.
_parse = lru_cache(maxsize=64)(tomllib.loads)


def read_lock(path: Path) -> Lock:
    try:
        table = _parse(read_text(path))
        if isinstance(found := table.get("format"), int) and found > FORMAT:
            raise BadInput(f"{path} is in lock format {found}: upgrade rlharness to read it")
        return msgspec.convert(table, Lock)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise BadInput(
            f"{path} is damaged ({error}): restore it, or delete it and run `rlharness lock`"
        ) from error


def render_lock(lock: Lock) -> str:
    lines = ["# Written by `rlharness lock`. To change it, change matrix.toml."]
    for key, value in msgspec.to_builtins(lock).items():
        lines += (
            ["", f"{key} = {toml_value(value)}"]
            if _is_rows(value)
            else [f"{key} = {toml_value(value)}"]
        )
    return "\n".join(lines) + "\n"


def _is_rows(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict) for item in value)


def toml_value(value: Any, indent: str = "") -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{k} = {toml_value(v, indent)}" for k, v in value.items()) + " }"
    if _is_rows(value):
        rows = "".join(f"{indent}  {toml_value(row, indent + '  ')},\n" for row in value)
        return f"[\n{rows}{indent}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
