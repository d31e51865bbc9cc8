"""The Python of a frozen stack, and the packages that conda installed."""

import re
from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec import Struct, field

from rlharness.commands.freeze.plan import Gap, Plan
from rlharness.locking.resolve import conda_builds
from rlharness.model.errors import BadInput, Unresolvable
from rlharness.model.interpreter import Interpreter
from rlharness.model.locks import Lock
from rlharness.model.package_lists import package_name
from rlharness.model.progress import Progress
from rlharness.packages.installed import SITE_FOLDERS, Installed, sha256_of
from rlharness.registries import conda

_METADATA = re.compile(r"/site-packages/([^/]+\.(?:dist|egg)-info)(?:/|$)")


class _File(Struct):
    path: str = field(name="_path")
    sha256: str | None = None
    sha256_in_prefix: str | None = None


class _Files(Struct):
    paths: list[_File] = []


class _Record(Struct):
    """A file in conda-meta."""

    name: str
    version: str
    build: str
    depends: list[str] = []
    files: list[str] = []
    paths_data: _Files | None = None


@dataclass
class CondaInstalled:
    name: str
    version: str
    spec: str
    glibc_minor: int
    packages: list[Installed]  # the Python packages that it brought, and still owns
    is_replaced: bool  # pip has removed one of those, or installed over it
    prefix: Path
    record: dict[str, str]  # its files, from `prefix`, each with its SHA-256 or with ""
    originals: dict[str, str]  # their SHA-256 before conda wrote `prefix` into them


def conda_installed(
    interpreter: Interpreter, packages: Mapping[str, Installed]
) -> list[CondaInstalled]:
    """Those of the environment, or of the one whose site-packages a virtual environment sees."""
    sites = [Path(entry) for entry in interpreter.path if entry.endswith(SITE_FOLDERS)]
    prefixes = [interpreter.prefix, *(site.parent.parent.parent for site in sites)]
    prefix = next((one for one in prefixes if (one / "conda-meta").is_dir()), None)
    if prefix is None:
        return []
    here = {
        x.metadata.name: x for x in packages.values() if x.metadata.is_relative_to(prefix / "lib")
    }
    records = map(_read, sorted(prefix.glob("conda-meta/*.json")))
    return [_installed(record, prefix, here) for record in records]


def _read(path: Path) -> _Record:
    try:
        return msgspec.json.decode(path.read_bytes(), type=_Record)
    except ValueError as error:
        raise BadInput(f"{path} is damaged ({error}): install that package again") from error


def _installed(
    record: _Record, prefix: Path, by_metadata: Mapping[str, Installed]
) -> CondaInstalled:
    listed = record.paths_data.paths if record.paths_data else []
    hashes = {one.path: one.sha256_in_prefix or "" for one in listed}
    digests = {file.partition("site-packages/")[2]: one for file, one in hashes.items() if one}
    brought = {found[1] for file in record.files if (found := _METADATA.search(f"/{file}"))}
    owned = [by_metadata[name] for name in sorted(brought & by_metadata.keys())]
    owned = [package for package in owned if not _is_reinstalled(package, digests)]
    bounds = re.findall(r"__glibc >=2\.(\d+)", " ".join(record.depends))
    return CondaInstalled(
        name=record.name,
        version=record.version,
        spec=f"{record.name}={record.version}={record.build}",
        glibc_minor=max(map(int, bounds), default=0),
        packages=owned,
        is_replaced=len(owned) < len(brought),
        prefix=prefix,
        originals={one.path: one.sha256 for one in listed if one.sha256},
        record={file: hashes.get(file, "") for file in record.files},
    )


def _is_reinstalled(package: Installed, digests: Mapping[str, str]) -> bool:
    """pip may have put the very same version in its place. Some conda builds say "pip" too."""
    if package.text("INSTALLER").strip() not in ("pip", "uv"):
        return False
    recorded = digests.get(f"{package.metadata.name}/RECORD")
    return recorded is not None and recorded != sha256_of(package.metadata / "RECORD")


def nearest_python(version: str, glibc: str, platform: str, progress: Progress) -> str:
    """That very version if conda-forge has it, and otherwise the nearest of its series."""
    with suppress(Unresolvable):
        conda.solve(version, [], glibc, [], progress, platform)
        return version
    series, _, patch = version.rpartition(".")
    listed = {str(record.version) for record in conda.builds("python", progress, platform)}
    patches = [int(x[1]) for one in listed if (x := re.fullmatch(rf"{series}\.(\d+)", one))]
    for nearest in sorted(patches, key=lambda other: (abs(other - int(patch)), -other)):
        with suppress(Unresolvable):
            conda.solve(f"{series}.{nearest}", [], glibc, [], progress, platform)
            return f"{series}.{nearest}"
    raise Unresolvable(f"{conda.CHANNEL} has no Python {series}, so no stack can have it")


def pin_conda(
    plan: Plan,
    installed: Sequence[CondaInstalled],
    unwanted: Set[str],
    like: Lock,
    progress: Progress,
) -> None:
    """Pin the very builds that conda-forge has. Other Python packages are then left to PyPI."""
    python, glibc, platform = like.python, like.glibc, like.platform
    wanted = [
        one
        for one in installed
        if not one.is_replaced
        and not unwanted & {package_name(one.name), *(package.name for package in one.packages)}
    ]
    if not wanted:
        return
    listed = conda.exact_builds([one.spec for one in wanted], progress, platform)
    kept = [one for one in wanted if one.spec in listed]
    if any(one.spec not in listed and not one.packages for one in wanted):
        # Libraries are missing. Without Python's own build, the solver must supply them.
        kept = [one for one in kept if one.name != "python"]
    try:
        solved = conda_builds(python, [x.spec for x in kept], glibc, [], progress, platform)
    except Unresolvable:
        kept, solved = [], conda.solve(python, [], glibc, [], progress, platform)
    plan.conda += [one.spec for one in kept]
    plan.from_conda |= {package.name for one in kept for package in one.packages}
    versions = {package.name: package.version for package in solved}
    for one in wanted:
        if one not in kept and not one.packages and one.name != "python":
            plan.gaps.append(_gap(one, versions.get(one.name), is_listed=one.spec in listed))


def _gap(one: CondaInstalled, locked: str | None, *, is_listed: bool) -> Gap:
    why = f"{conda.CHANNEL} does not have the build {one.spec}"
    if is_listed:
        why = f"it cannot be installed without the builds that {conda.CHANNEL} lacks"
    return Gap(
        package=one.name,
        version=one.version,
        reason="other-build" if locked else "not-found",
        detail=why + (f"; the lock has {conda.CHANNEL}'s {locked}" if locked else ""),
        locked=locked is not None,
    )
