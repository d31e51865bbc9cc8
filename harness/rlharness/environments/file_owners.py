"""Finding files that two installed packages both wrote."""

import csv
import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from rlharness.model.errors import TwoOwners
from rlharness.model.package_lists import package_name

# Careless wheels drop these beside their package, and scripts go to ../../../bin, or to bin
# in a folder that is no environment. Nothing imports them.
_STRAY_FOLDERS = {"..", "bin", "doc", "docs", "example", "examples", "test", "tests"}


class OwnedFile(NamedTuple):
    owner: str
    file: str  # within site-packages
    digest: str = ""  # none for conda's files, which rattler checks
    metadata: Path | None = None  # its package's


def require_single_owners(prefix: Path, site_packages: Path) -> None:
    """Raise TwoOwners if two packages wrote one file, since only one's code would run."""
    first: dict[str, tuple[str, str]] = {}
    clashes: Counter[tuple[str, ...]] = Counter()
    example = {}
    for owner, file, digest, _ in owned_files(prefix, site_packages):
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


def is_importable(file: str) -> bool:
    top, _, inner = file.partition("/")
    if inner:
        return not (top in _STRAY_FOLDERS or top.endswith(".data") or file.endswith(".pyc"))
    return file.endswith((".py", ".so"))


def owned_files(prefix: Path, site_packages: Path) -> Iterator[OwnedFile]:
    inside = f"{site_packages.relative_to(prefix)}/"
    from_conda = set()
    for path in prefix.glob("conda-meta/*.json"):
        record = json.loads(path.read_bytes())
        for file in record["files"]:
            if file.startswith(inside):
                from_conda.add(file := file.removeprefix(inside))
                yield OwnedFile(f"conda's {record['name']}", file)
    for path in site_packages.glob("*.dist-info/RECORD"):
        if f"{path.parent.name}/METADATA" not in from_conda:
            owner = package_name(path.parent.name.partition("-")[0])
            metadata = path.with_name("METADATA")
            for row in filter(None, csv.reader(path.read_text(encoding="utf-8").splitlines())):
                yield OwnedFile(owner, row[0], row[1], metadata)
