"""The known-good lock that is most like a set of installed packages."""

from collections.abc import Mapping, Set
from contextlib import suppress
from functools import cache
from operator import itemgetter
from pathlib import Path

import msgspec
from packaging.version import InvalidVersion, Version

from rlharness.matrix.model import Matrix
from rlharness.model.changes import ChangesBetween, none_known, releases_crossed
from rlharness.model.package_lists import package_name
from rlharness.model.results import Difference, NearestLock
from rlharness.model.targets import CPU, Device, Target
from rlharness.packages.distributions import base_name
from rlharness.system.cache import DOWNLOADS, cache_folder
from rlharness.system.files import digest_of, read_text, replace_file
from rlharness.system.stored import parse_lock


def nearest_lock(
    matrix: Matrix,
    packages: Mapping[str, str],
    python: str | None = None,
    device: Device = "cpu",
    having: Set[str] = frozenset(),
    changes_between: ChangesBetween = none_known,
) -> NearestLock | None:
    """The known-good stack most like `packages`, going by those that stacks ask for by name.

    It must have all the packages in `having`. The nearest gives way to one that has as many of
    the packages, and lies across fewer changes of behaviour.
    """
    stacks = [
        stack
        for stack in matrix.known_stacks.values()
        if set(stack.smokes) - set(stack.expect) and stack.lock_path("cpu").exists()
    ]
    named = {package_name(r) for stack in stacks for r in stack.packages.requirements}
    compared = sorted(named & packages.keys())
    found: list[tuple[tuple[float, int], dict[str, str], NearestLock]] = []
    for stack in stacks:
        path = stack.lock_path(Target(device=device))
        locked_python, locked = _versions_in(path if path.exists() else stack.lock_path(CPU))
        if not locked.keys() & compared:
            continue
        if not having <= set(map(base_name, locked)):
            continue
        distance = sum(_distance(locked.get(name), packages[name]) for name in compared)
        distance += _distance(locked_python, python) / 2 if python else 0
        differences = [
            Difference(package=name, locked=locked.get(name), installed=packages.get(name))
            for name in sorted({*locked, *compared})
            if locked.get(name) != packages.get(name)
        ]
        rank = (round(distance, 6), len(differences))
        found.append((rank, locked, NearestLock(stack=stack.id, differences=differences)))
    if not found:
        return None
    found.sort(key=itemgetter(0))
    shared = found[0][1].keys() & compared
    rivals = [(locked, nearest) for _, locked, nearest in found if shared <= locked.keys()]
    return min(rivals, key=lambda rival: releases_crossed(changes_between(packages, rival[0])))[1]


def _versions_in(path: Path) -> tuple[str, dict[str, str]]:
    """A lock's Python and packages. They are cached, as parsing every lock's TOML is slow."""
    text = read_text(path)
    cached = cache_folder() / DOWNLOADS / "locked-versions" / digest_of(text)
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(cached.read_bytes(), type=tuple[str, dict[str, str]])
    lock = parse_lock(text, str(path))
    with suppress(OSError):  # a read-only cache only makes the next answer slower
        replace_file(cached, msgspec.json.encode((lock.python, lock.versions)))
    return lock.python, lock.versions


@cache
def _distance(locked: str | None, installed: str) -> float:
    """0 for the same release, under 1 for any other, and 2 for a package that the lock lacks."""
    if locked is None:
        return 2
    try:
        releases = [(*Version(version).release, 0, 0)[:3] for version in (locked, installed)]
    except InvalidVersion:
        return 1
    steps = abs(sum(w * (a - b) for w, a, b in zip((20, 1, 0.05), *releases, strict=True)))
    return steps / (steps + 2)
