"""Asking conda-forge what it has."""

from collections.abc import Sequence

import rattler

from rlharness.matrix.requirements import package_name
from rlharness.progress import Progress
from rlharness.stacks.conda.access import CHANNEL, channel, client, downloads, wait
from rlharness.stacks.lockfile import CondaPackage


def solve(
    python: str, specs: Sequence[str], glibc: str, held: Sequence[CondaPackage], progress: Progress
) -> list[CondaPackage]:
    """The interpreter and `specs`, with their libraries, keeping to `held` where it can."""
    wanted = [f"python {python}.*", *specs]

    async def run() -> list[rattler.RepoDataRecord]:
        sources, platforms = [channel()], [rattler.Subdir("linux-64"), rattler.Subdir("noarch")]
        gateway = _gateway()
        files = {package.file for package in held}
        found = await gateway.query(sources, platforms, [p.name for p in held], recursive=False)
        return await rattler.solve(
            sources,
            wanted,
            gateway=gateway,
            platforms=platforms,
            locked_packages=[r for group in found for r in group if _file(r) in files],
            virtual_packages=[
                rattler.GenericVirtualPackage(
                    rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
                )
                for name, version in (("__glibc", glibc), ("__linux", "4.18"), ("__unix", "0"))
            ],
        )

    records = wait(run, f"find {', '.join(wanted)} on {CHANNEL}", progress)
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
    async def run() -> list[rattler.RepoDataRecord]:
        platforms = [rattler.Subdir("linux-64")]
        found = await _gateway().query([channel()], platforms, [name], recursive=False)
        return [record for group in found for record in group]

    return wait(run, f"list the builds of {name}", progress)


def _gateway() -> rattler.Gateway:
    return rattler.Gateway(downloads("repodata"), client=client())
