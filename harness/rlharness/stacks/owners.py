"""Finding files that two installed packages both wrote."""

import csv
import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from rlharness.errors import BuildFailed
from rlharness.matrix.requirements import package_name

# Careless wheels drop these beside their package, and scripts go to ../../../bin. Nothing
# imports them.
_STRAY_FOLDERS = {"..", "doc", "docs", "example", "examples", "test", "tests"}


def require_single_owners(prefix: Path, site_packages: Path) -> None:
    """Otherwise the order of installation decides which package's code runs."""
    first: dict[str, tuple[str, str]] = {}
    clashes: Counter[tuple[str, ...]] = Counter()
    example = {}
    for owner, file, digest in _claims(prefix, site_packages):
        other, other_digest = first.setdefault(file, (owner, digest))
        if other != owner and (digest != other_digest or not digest) and _matters(file):
            clashes[pair := tuple(sorted((other, owner)))] += 1
            example[pair] = file
    for pair, count in clashes.most_common(1):
        raise BuildFailed(
            f"{' and '.join(pair)} both own {count} files, such as {example[pair]}: "
            "add one of them to the stack's `exclude`"
        )


def _matters(file: str) -> bool:
    top, _, inner = file.partition("/")
    if inner:
        return top not in _STRAY_FOLDERS and not file.endswith(".pyc")
    return file.endswith((".py", ".so"))


def _claims(prefix: Path, site_packages: Path) -> Iterator[tuple[str, str, str]]:
    inside = f"{site_packages.relative_to(prefix)}/"
    from_conda = set()
    for path in prefix.glob("conda-meta/*.json"):
        record = json.loads(path.read_bytes())
        for file in record["files"]:
            if file.startswith(inside):
                from_conda.add(file := file.removeprefix(inside))
                yield f"conda's {record['name']}", file, ""
    for path in site_packages.glob("*.dist-info/RECORD"):
        if f"{path.parent.name}/METADATA" not in from_conda:
            owner = package_name(path.parent.name.partition("-")[0])
            for row in filter(None, csv.reader(path.read_text(encoding="utf-8").splitlines())):
                yield owner, row[0], row[1]
