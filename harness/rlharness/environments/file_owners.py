"""Finding files that two installed packages both wrote."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from rlharness.model.errors import TwoOwners
from rlharness.model.package_lists import package_name
from rlharness.packages.installed import is_importable, parse_record


class OwnedFile(NamedTuple):
    owner: str
    file: str  # within site-packages
    digest: str = ""  # none for conda's files, which rattler checks


class _CondaPath(Struct, rename={"path": "_path"}):
    path: str
    path_type: str = ""
    sha256: str | None = None
    prefix_placeholder: str | None = None


class _CondaPaths(Struct):
    paths: list[_CondaPath] = []


class CondaRecord(Struct):
    name: str
    version: str
    fn: str  # the package's file
    files: list[str]
    paths_data: _CondaPaths = msgspec.field(default_factory=_CondaPaths)


def conda_records(prefix: Path) -> Iterator[CondaRecord]:
    for path in sorted(prefix.glob("conda-meta/*.json")):
        with suppress(msgspec.DecodeError):
            yield msgspec.json.decode(path.read_bytes(), type=CondaRecord)


def require_single_owners(prefix: Path, site_packages: Path) -> None:
    """Raise TwoOwners if two packages wrote one file, since only one's code would run."""
    first: dict[str, tuple[str, str]] = {}
    clashes: Counter[tuple[str, ...]] = Counter()
    example = {}
    for owner, file, digest in owned_files(prefix, site_packages):
        other, other_digest = first.setdefault(file, (owner, digest))
        if other != owner and (digest != other_digest or not digest) and is_importable(file):
            clashes[pair := tuple(sorted((other, owner)))] += 1
            example[pair] = file
    for pair, count in clashes.most_common(1):
        raise TwoOwners(
            f"{' and '.join(pair)} both own {count} files, such as {example[pair]}: "
            "add one of them to the stack's `exclude`",
            packages=pair,
            file=example[pair],
        )


def owned_files(prefix: Path, site_packages: Path) -> Iterator[OwnedFile]:
    inside = f"{site_packages.relative_to(prefix)}/"
    from_conda = set()
    for record in conda_records(prefix):
        for file in record.files:
            if file.startswith(inside):
                from_conda.add(file := file.removeprefix(inside))
                yield OwnedFile(f"conda's {record.name}", file)
    for path in site_packages.glob("*.dist-info/RECORD"):
        if f"{path.parent.name}/METADATA" not in from_conda:
            owner = owner_of(path.parent)
            yield from (OwnedFile(owner, *row) for row in read_record(path.parent).items())


def owner_of(dist_info: Path) -> str:
    return package_name(dist_info.name.partition("-")[0])


def read_record(dist_info: Path) -> dict[str, str]:
    try:
        return parse_record((dist_info / "RECORD").read_text(encoding="utf-8", errors="replace"))
    except OSError:
        return {}
