"""Reaching conda-forge: the user's mirror, the cache, and waiting for rattler."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

import rattler
from rattler import exceptions

from rlharness.model.progress import Progress
from rlharness.registries.faults import unexplained
from rlharness.system import mirrors
from rlharness.system.cache import DOWNLOADS, cache_folder

T = TypeVar("T")

logger = logging.getLogger(__name__)
CHANNEL = "conda-forge"
_ERRORS = (
    exceptions.GatewayError,
    exceptions.FetchRepoDataError,
    exceptions.InstallerError,
    exceptions.AuthenticationStorageError,
    exceptions.IoError,
)


def channel() -> rattler.Channel:
    """conda-forge, at the mirror that conda or mamba is configured for, if any."""
    try:
        return rattler.Channel(mirrors.conda_mirror(CHANNEL) or CHANNEL)
    except (exceptions.InvalidChannelError, exceptions.InvalidUrlError) as error:
        raise mirrors.bad_setting(f"conda's mirror of {CHANNEL}", "it is not a URL") from error


def downloads(name: str) -> Path:
    (folder := cache_folder() / DOWNLOADS / name).mkdir(parents=True, exist_ok=True)
    return folder


def client() -> rattler.Client:
    def refuse(*_: str) -> None:
        raise ConnectionError("the network is disabled")

    if mirrors.is_on(mirrors.OFFLINE):  # rattler has no offline mode, but asks before each request
        return rattler.Client([rattler.networking.AddHeadersMiddleware(refuse)])
    return rattler.Client.default_client(mirrors.http_retries(), timeout=mirrors.http_timeout())


def wait(work: Callable[[], Awaitable[T]], doing: str, progress: Progress) -> T:
    async def with_progress() -> T:
        task = asyncio.ensure_future(work())
        # A signal may end the task and this loop alike, and asyncio would then print it.
        task.add_done_callback(lambda done: done.cancelled() or done.exception())
        while not task.done():
            progress(doing)
            await asyncio.wait([task], timeout=0.1)
        return task.result()

    logger.debug(doing)
    try:
        return asyncio.run(with_progress())
    except _ERRORS as error:
        raise unexplained(doing, str(error)) from error
