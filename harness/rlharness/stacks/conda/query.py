"""Asking conda-forge what it has."""

from collections.abc import Sequence

import rattler
from rattler import exceptions

from rlharness.errors import Unresolvable
from rlharness.matrix.requirements import package_name
from rlharness.privacy import without_secrets
from rlharness.progress import Progress
from rlharness.stacks.conda.access import CHANNEL, channel, client, downloads, wait
from rlharness.stacks.failures import RegistryFault
from rlharness.stacks.lockfile import CondaPackage

_SUBDIRS = ("linux-64", "noarch")


def solve(
    python: str, specs: Sequence[str], glibc: str, held: Sequence[CondaPackage], progress: Progress
) -> list[CondaPackage]:
    """The interpreter and `specs`, with their libraries, keeping to `held` where it can."""
    wanted = [f"python {python}.*", *specs]

    async def run() -> list[rattler.RepoDataRecord]:
        gateway = _gateway()
        files = {package.file for package in held}
        found = await _records(gateway, [package.name for package in held])
        return await rattler.solve(
            [channel()],
            wanted,
            gateway=gateway,
            platforms=list(map(rattler.Subdir, _SUBDIRS)),
            locked_packages=[record for record in found if _file(record) in files],
            virtual_packages=[
                rattler.GenericVirtualPackage(
                    rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
                )
                for name, version in (("__glibc", glibc), ("__linux", "4.18"), ("__unix", "0"))
            ],
        )

    doing = f"find {', '.join(wanted)} on {CHANNEL}"
    try:
        records = wait(run, doing, progress)
    except (exceptions.SolverError, exceptions.InvalidMatchSpecError) as error:
        cause = without_secrets(str(error))
        raise Unresolvable(f"cannot {doing}: {' '.join(cause.split())[:1200]}", cause) from error
    return _without_other_python_packages(records, list(map(package_name, wanted)))


def _without_other_python_packages(
    records: list[rattler.RepoDataRecord], asked_for: list[str]
) -> list[CondaPackage]:
    """PyPI owns every Python package that was not asked for here, so no file has two owners."""
    by_name = {package_name(record.name.normalized): record for record in records}
    kept: dict[str, CondaPackage] = {}
    pending = list(asked_for)
    while pending:
        if (name := pending.pop()) in kept or name not in by_name:
            continue
        record = by_name[name]
        needs = list(map(package_name, record.depends))
        is_python_package = "python" in needs and name != "python-abi"
        if is_python_package and name not in asked_for:
            continue
        kept[name] = CondaPackage(
            name=record.name.normalized,
            version=str(record.version),
            file=_file(record),
            sha256=(record.sha256 or b"").hex(),
            python_package=is_python_package,
        )
        pending += needs
    return sorted(kept.values(), key=lambda package: package.name)


def _file(record: rattler.RepoDataRecord) -> str:
    return f"{record.subdir}/{record.file_name}"


def builds(name: str, progress: Progress) -> list[rattler.RepoDataRecord]:
    found = wait(lambda: _records(_gateway(), [name]), f"list the builds of {name}", progress)
    return [record for record in found if record.subdir == "linux-64"]


def with_other_hashes(packages: Sequence[CondaPackage], progress: Progress) -> list[CondaPackage]:
    """Those whose files the channel lists with a hash that is not theirs."""
    names = [package.name for package in packages]
    found = wait(lambda: _records(_gateway(), names), f"look up hashes on {CHANNEL}", progress)
    listed = {_file(record): record.sha256.hex() for record in found if record.sha256}
    return [one for one in packages if listed.get(one.file, one.sha256) != one.sha256]


async def _records(gateway: rattler.Gateway, names: list[str]) -> list[rattler.RepoDataRecord]:
    """Every build of these packages. A channel without Python is not conda-forge, and raises."""
    at, platforms = channel(), list(map(rattler.Subdir, _SUBDIRS))
    groups = await gateway.query([at], platforms, sorted({"python", *names}), recursive=False)
    found = [record for group in groups for record in group]
    if not any(record.name.normalized == "python" for record in found):
        raise RegistryFault(at.base_url, "has no Python", "check the address of conda's mirror")
    return [record for record in found if record.name.normalized in names]


def _gateway() -> rattler.Gateway:
    return rattler.Gateway(downloads("repodata"), client=client())
