"""Asking conda-forge what it has."""

import re
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec
import rattler
from rattler import exceptions

from rlharness.model.errors import Unresolvable
from rlharness.model.locks import CondaPackage
from rlharness.model.package_lists import package_name
from rlharness.model.progress import Progress
from rlharness.model.targets import DEFAULT_PLATFORM, PLATFORMS
from rlharness.registries.conda.access import CHANNEL, channel, client, downloads, wait
from rlharness.registries.faults import RegistryFault
from rlharness.system.cache import DOWNLOADS, cache_folder
from rlharness.system.files import digest_of, replace_file
from rlharness.system.host import host_platform
from rlharness.system.mirrors import OFFLINE, is_on
from rlharness.system.privacy import without_secrets

_ONE_BUILD = re.compile(r"^([\w.-]+)=([\w.+!]+)=([\w.+]+)$")  # name=version=build

# Every lock asks for an interpreter, and each answer takes seconds of reading the channel's index.
_FRESH_FOR = 20 * 60
_solved: dict[str, list[CondaPackage]] = {}
T = TypeVar("T")


class Build(NamedTuple):
    version: str
    build: str
    day: date | None


def solve(
    python: str,
    specs: Sequence[str],
    glibc: str,
    held: Sequence[CondaPackage],
    progress: Progress,
    platform: str = DEFAULT_PLATFORM,
) -> list[CondaPackage]:
    """The packages for this Python and `specs`. Builds in `held` are preferred."""
    wanted, subdir = [f"python {python}.*", *specs], PLATFORMS[platform].conda_subdir
    system = PLATFORMS[platform].conda_system
    system = system | {"__glibc": glibc} if "__linux" in system else system

    async def run() -> list[rattler.RepoDataRecord]:
        gateway = _gateway()
        files = {package.file for package in held}
        found = await _records(gateway, [package.name for package in held], subdir)
        return await rattler.solve(
            [channel()],
            [_ONE_BUILD.sub(r"\1 ==\2 \3", spec) for spec in wanted],  # as rattler spells it
            gateway=gateway,
            platforms=_with_noarch(subdir),
            locked_packages=[record for record in found if _file(record) in files],
            virtual_packages=[
                rattler.GenericVirtualPackage(
                    rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
                )
                for name, version in system.items()
            ],
        )

    shown = wanted if len(wanted) < 10 else [f"{wanted[0]} and {len(specs)} packages"]
    doing = f"find {', '.join(shown)} on {CHANNEL}"
    question, without_held = (
        repr([channel().base_url, wanted, system, subdir, list(x)]) for x in (held, [])
    )
    if known := _answer_to(question):
        return known
    # An answer that already has the held builds is also the best one that prefers them.
    preferred = {package.name: package for package in held}
    if (known := _answer_to(without_held)) and all(preferred.get(x.name) == x for x in known):
        return known
    try:
        records = wait(run, doing, progress)
    except (exceptions.SolverError, exceptions.InvalidMatchSpecError) as error:
        cause = without_secrets(str(error))
        raise Unresolvable(f"cannot {doing}: {' '.join(cause.split())[:1200]}", cause) from error
    _solved[question] = _without_other_python_packages(records, list(map(package_name, wanted)))
    replace_file(_kept(question), msgspec.json.encode(_solved[question]))
    return list(_solved[question])


def _answer_to(question: str) -> list[CondaPackage]:
    if known := _solved.get(question) or _read_if_fresh(_kept(question), list[CondaPackage]):
        return list(_solved.setdefault(question, known))
    return []


def _kept(question: str) -> Path:
    return cache_folder() / DOWNLOADS / "solved" / digest_of(question)


def _read_if_fresh(path: Path, kind: type[T]) -> T | None:
    with suppress(OSError, msgspec.DecodeError):
        if 0 <= time.time() - path.stat().st_mtime < _FRESH_FOR and not is_on(OFFLINE):
            return msgspec.json.decode(path.read_bytes(), type=kind)
    return None


def _without_other_python_packages(
    records: list[rattler.RepoDataRecord], asked_for: list[str]
) -> list[CondaPackage]:
    """Drop the Python packages that were not asked for. PyPI supplies those, once each."""
    by_name = {package_name(record.name.normalized): record for record in records}
    kept: dict[str, CondaPackage] = {}
    pending = list(asked_for)
    while pending:
        if (name := pending.pop()) in kept or name not in by_name:
            continue
        record = by_name[name]
        needs = list(map(package_name, record.depends))
        if (package := _package(record)).python_package and name not in asked_for:
            continue
        kept[name] = package
        pending += needs
    return sorted(kept.values(), key=lambda package: package.name)


def _package(record: rattler.RepoDataRecord) -> CondaPackage:
    needs_python = "python" in map(package_name, record.depends)
    return CondaPackage(
        name=record.name.normalized,
        version=str(record.version),
        file=_file(record),
        sha256=(record.sha256 or b"").hex(),
        python_package=needs_python and package_name(record.name.normalized) != "python-abi",
    )


def exact_builds(
    specs: Sequence[str], progress: Progress, platform: str = DEFAULT_PLATFORM
) -> dict[str, CondaPackage]:
    """For each spec of the form `name=version=build` that the channel has, that build."""
    names = [match[1] for spec in specs if (match := _ONE_BUILD.match(spec))]
    subdir = PLATFORMS[platform].conda_subdir
    found = wait(lambda: _records(_gateway(), names, subdir), f"ask {CHANNEL}", progress)
    listed = {f"{one.name.normalized}={one.version}={one.build}": one for one in found}
    return {spec: _package(listed[spec]) for spec in specs if spec in listed}


def _file(record: rattler.RepoDataRecord) -> str:
    return f"{record.subdir}/{record.file_name}"


def builds(name: str, progress: Progress, platform: str = DEFAULT_PLATFORM) -> list[Build]:
    subdir = PLATFORMS[platform].conda_subdir
    kept = _kept(repr([channel().base_url, name, subdir]))
    if known := _read_if_fresh(kept, list[Build]):
        return known
    found = wait(
        lambda: _records(_gateway(), [name], subdir), f"list the builds of {name}", progress
    )
    listed = [
        Build(str(x.version), str(x.build), x.timestamp.date() if x.timestamp else None)
        for x in found
        if x.subdir == subdir
    ]
    replace_file(kept, msgspec.json.encode(listed))
    return listed


def with_other_hashes(packages: Sequence[CondaPackage], progress: Progress) -> list[CondaPackage]:
    """The packages whose locked hash is not the one that the channel lists."""
    names = [package.name for package in packages]
    found = wait(
        lambda: _records(_gateway(), names, PLATFORMS[host_platform()].conda_subdir),
        f"look up hashes on {CHANNEL}",
        progress,
    )
    listed = {_file(record): record.sha256.hex() for record in found if record.sha256}
    return [one for one in packages if listed.get(one.file, one.sha256) != one.sha256]


def unlisted(
    packages: Sequence[CondaPackage], platform: str, progress: Progress
) -> list[CondaPackage]:
    names, subdir = [package.name for package in packages], PLATFORMS[platform].conda_subdir
    found = wait(lambda: _records(_gateway(), names, subdir), f"ask {CHANNEL}", progress)
    listed = set(map(_file, found))
    return [package for package in packages if package.file not in listed]


async def _records(
    gateway: rattler.Gateway, names: list[str], subdir: str
) -> list[rattler.RepoDataRecord]:
    """Every build of these packages. A channel without Python is not conda-forge, and raises."""
    at, platforms = channel(), _with_noarch(subdir)
    groups = await gateway.query([at], platforms, sorted({"python", *names}), recursive=False)
    found = [record for group in groups for record in group]
    if not any(record.name.normalized == "python" for record in found):
        raise RegistryFault(at.base_url, "has no Python", "check the address of conda's mirror")
    return [record for record in found if record.name.normalized in names]


def _with_noarch(subdir: str) -> list[rattler.Subdir]:
    return [rattler.Subdir(subdir), rattler.Subdir("noarch")]


def _gateway() -> rattler.Gateway:
    return rattler.Gateway(downloads("repodata"), client=client())
