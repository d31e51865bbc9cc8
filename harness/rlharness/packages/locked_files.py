"""The files on an index that a lock names: finding them, and fetching one."""

import hashlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from packaging import tags
from packaging.utils import parse_wheel_filename
from pypi_simple import DistributionPackage

from rlharness.model.interpreter import PythonVersion
from rlharness.model.locks import Lock, PypiPackage
from rlharness.model.targets import OLDEST_MACOS
from rlharness.registries import indexes
from rlharness.system.files import is_remote

_OLD_NAMES = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}


def wheel_tags(lock: Lock) -> list[tags.Tag]:
    """Those that the lock's Python can install on its platform, the best first."""
    return _wheel_tags(lock.platform, lock.glibc, PythonVersion(lock.python_minor).minor)


@cache
def _wheel_tags(platform: str, glibc: str, minor: int) -> list[tags.Tag]:
    system, _, machine = platform.partition("-")
    if system == "macos":
        platforms = list(tags.mac_platforms(OLDEST_MACOS, machine))
    else:
        names = [(f"manylinux_2_{n}", _OLD_NAMES.get(n)) for n in range(int(glibc[2:]), 4, -1)]
        platforms = [f"{x}_{machine}" for pair in [*names, ["linux"]] for x in pair if x]
    abi = f"cp3{minor}m" if minor < 8 else f"cp3{minor}"
    return [
        *tags.cpython_tags((3, minor), [abi], platforms),
        *tags.compatible_tags((3, minor), f"cp3{minor}", platforms),
    ]


def locked_among(
    listed: Sequence[DistributionPackage], package: PypiPackage
) -> list[DistributionPackage]:
    """The files with a hash that the lock holds. Of one in a folder, the version must do."""
    return [
        file
        for file in listed
        if file.digests.get("sha256") in package.sha256
        or ("sha256" not in file.digests and file.version == package.version)
    ]


def best_wheel(files: Sequence[DistributionPackage], lock: Lock) -> DistributionPackage | None:
    rank = {tag: -index for index, tag in enumerate(wheel_tags(lock))}
    fitting = {}
    for file in (file for file in files if file.package_type == "wheel"):
        *_, build, its_tags = parse_wheel_filename(file.filename)
        if ranks := [rank[tag] for tag in its_tags if tag in rank]:
            fitting[max(ranks), build] = file
    return fitting[max(fitting)] if fitting else None


def fetch_file(url: str, target: Path, sha256: Sequence[str]) -> None:
    """Download it, and raise CannotRun unless it has one of these hashes."""
    assert is_remote(url)
    digest = hashlib.sha256()
    with indexes.get(url, "*/*") as reply, target.open("wb") as file:
        for chunk in reply.iter_content(2**20):
            digest.update(chunk)
            file.write(chunk)
    if digest.hexdigest() not in sha256:
        raise indexes.not_as_listed(url)
