"""Interpreters, and builds that PyPI has deleted, from conda-forge."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import TypeVar

import rattler
import yaml
from rattler import exceptions

from rlharness.errors import BadInput
from rlharness.files import read_text
from rlharness.matrix.requirements import package_name
from rlharness.paths import cache_folder
from rlharness.progress import Progress
from rlharness.stacks.cache import DOWNLOADS
from rlharness.stacks.failures import failure
from rlharness.stacks.lockfile import CondaPackage

T = TypeVar("T")

CHANNEL = "conda-forge"
_ERRORS = (
    exceptions.SolverError,
    exceptions.GatewayError,
    exceptions.InstallerError,
    exceptions.InvalidMatchSpecError,
    exceptions.IoError,
)


def channel() -> rattler.Channel:
    """conda-forge, at the mirror that conda or mamba is configured for, if any."""
    settings = _conda_settings()
    for key, suffix in (("mirrored_channels", ""), ("custom_channels", f"/{CHANNEL}")):
        if isinstance(table := settings.get(key), dict) and (mirror := table.get(CHANNEL)):
            url = mirror[0] if isinstance(mirror, list) else mirror
            return rattler.Channel(f"{str(url).rstrip('/')}{suffix}")
    alias = (
        os.environ.get("CONDA_CHANNEL_ALIAS")
        or os.environ.get("MAMBA_CHANNEL_ALIAS")
        or settings.get("channel_alias")
    )
    return rattler.Channel(f"{str(alias).rstrip('/')}/{CHANNEL}" if alias else CHANNEL)


def _conda_settings() -> dict[str, object]:
    home = Path.home()
    places = [Path("/etc/conda/.condarc"), Path("/etc/conda/condarc")]
    if root := os.environ.get("CONDA_ROOT") or os.environ.get("CONDA_PREFIX"):
        places.append(Path(root, ".condarc"))
    places += [home / ".config/conda/.condarc", home / ".conda/.condarc", home / ".condarc"]
    places += [home / ".mambarc", Path(os.environ.get("CONDARC", ""))]
    settings: dict[str, object] = {}
    for path in filter(os.path.isfile, places):
        try:
            settings |= dict(yaml.safe_load(os.path.expandvars(read_text(path))) or {})
        except (yaml.YAMLError, TypeError, ValueError) as error:
            raise BadInput(f"{path} is not a valid conda configuration") from error
    return settings


def url(package: CondaPackage, at: rattler.Channel) -> str:
    return f"{at.base_url.rstrip('/')}/{package.file}"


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

    records = _wait(run, f"find {', '.join(wanted)} on {CHANNEL}", progress)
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


def install(
    packages: Sequence[CondaPackage], prefix: Path, progress: Progress, *, copy: bool = False
) -> None:
    # conda writes the path into Python's own source as it is, and PATH splits at colons.
    if set(str(prefix)) & set("'\"\\:\n"):
        raise BadInput(f"Python cannot live in {prefix}: choose a path with no quote, \\ or :")
    at = channel()
    # Checked in full, so that a damaged file in the cache is fetched again.
    packages_cache = rattler.PackageCache.new_layered(
        [_cache("conda")], validation_mode=rattler.ValidationMode.full()
    )

    async def run() -> None:
        await rattler.install(
            [_record(package, at) for package in packages],
            prefix,
            package_cache=packages_cache,
            client=_client(),
            show_progress=False,
            config=rattler.Config.from_toml(f"allow-hard-links = {str(not copy).lower()}"),
        )

    _wait(run, f"install the interpreter from {CHANNEL}", progress)


def _record(package: CondaPackage, at: rattler.Channel) -> rattler.RepoDataRecord:
    subdir, file_name = package.file.split("/")
    record = rattler.PackageRecord(
        package.name,
        package.version,
        rattler.BuildString(package.build),
        0,
        subdir,
        noarch="python" if subdir == "noarch" and package.python_package else None,
        sha256=bytes.fromhex(package.sha256),
    )
    return rattler.RepoDataRecord(record, file_name, url(package, at), at.base_url)


def _file(record: rattler.RepoDataRecord) -> str:
    return f"{record.subdir}/{record.file_name}"


def builds(name: str, progress: Progress) -> list[rattler.RepoDataRecord]:
    async def run() -> list[rattler.RepoDataRecord]:
        platforms = [rattler.Subdir("linux-64")]
        found = await _gateway().query([channel()], platforms, [name], recursive=False)
        return [record for group in found for record in group]

    return _wait(run, f"list the builds of {name}", progress)


def _gateway() -> rattler.Gateway:
    return rattler.Gateway(_cache("repodata"), client=_client())


def _cache(name: str) -> Path:
    (folder := cache_folder() / DOWNLOADS / name).mkdir(parents=True, exist_ok=True)
    return folder


def _client() -> rattler.Client:
    return rattler.Client.default_client(timeout=int(os.environ.get("UV_HTTP_TIMEOUT", "300")))


def _wait(work: Callable[[], Awaitable[T]], doing: str, progress: Progress) -> T:
    async def with_progress() -> T:
        task = asyncio.ensure_future(work())
        while not task.done():
            progress(doing)
            await asyncio.wait([task], timeout=0.1)
        return task.result()

    try:
        return asyncio.run(with_progress())
    except _ERRORS as error:
        raise failure(doing, str(error)) from error
