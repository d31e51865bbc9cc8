"""Reaching conda-forge: the user's mirror, the cache, and waiting for rattler."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

import rattler
import yaml
from rattler import exceptions

from rlharness.errors import BadInput
from rlharness.files import read_text
from rlharness.paths import cache_folder
from rlharness.progress import Progress
from rlharness.stacks.cache import DOWNLOADS
from rlharness.stacks.failures import failure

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


def downloads(name: str) -> Path:
    (folder := cache_folder() / DOWNLOADS / name).mkdir(parents=True, exist_ok=True)
    return folder


def client() -> rattler.Client:
    return rattler.Client.default_client(timeout=int(os.environ.get("UV_HTTP_TIMEOUT", "300")))


def wait(work: Callable[[], Awaitable[T]], doing: str, progress: Progress) -> T:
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
