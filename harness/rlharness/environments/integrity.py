"""Noticing damaged files, in a built environment and in the cache that it is linked from."""

import base64
import hashlib
import os
import shutil
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from rlharness.model.locks import Lock
from rlharness.model.progress import Progress
from rlharness.registries import uv


class Inventory(NamedTuple):
    digest: str  # of every file's path and size
    newest: float  # the last time that any was written


def inventory(prefix: Path, leaving_out: str) -> Inventory:
    """A summary of all files but bytecode. It reads none, so every run can afford it."""
    lines, newest, pending = [], 0.0, [str(prefix)]
    while pending:
        try:
            for entry in os.scandir(pending.pop()):
                if entry.is_dir(follow_symlinks=False):
                    pending += [entry.path] if entry.name != "__pycache__" else []
                elif entry.name != leaving_out and not entry.is_symlink():
                    status = entry.stat()
                    lines.append(f"{entry.path} {status.st_size}")
                    newest = max(newest, status.st_mtime)
        except OSError:
            return Inventory("unreadable", 0)
    return Inventory(hashlib.sha256(os.fsencode("\n".join(sorted(lines)))).hexdigest(), newest)


def install_intact(
    lock: Lock, prefix: Path, sources: uv.Sources, progress: Progress, *, copy: bool = False
) -> None:
    """Install, and fetch again any package whose hard-linked files in the cache were edited."""
    from rlharness.environments.install import install

    begun = time.time()
    install(lock, prefix, sources, progress, copy=copy)
    if damaged := _damaged_packages(lock, prefix, begun):
        progress(f"fetch {', '.join(damaged)} again, since the cached files are damaged")
        shutil.rmtree(prefix)
        uv.evict_from_cache(damaged)
        # Not checked again: the archives pass their hashes, and some misstate their own files.
        install(lock, prefix, sources, progress, copy=copy)


def _damaged_packages(lock: Lock, prefix: Path, begun: float) -> list[str]:
    from rlharness.environments.file_owners import is_importable, owned_files

    site_packages = lock.site_packages(prefix)
    patched = {patch.file for patch in lock.patches}
    digests: dict[tuple[str, Path], dict[str, str]] = defaultdict(dict)
    for owner, file, digest, metadata in owned_files(prefix, site_packages):
        if metadata and digest and is_importable(file) and file not in patched:
            digests[owner, metadata][f"{site_packages}/{file}"] = digest
    return sorted(key[0] for key, files in digests.items() if not _is_whole(key[1], files, begun))


def _is_whole(metadata: Path, digests: dict[str, str], begun: float) -> bool:
    """Whether a package's files match. Only those written since it was unpacked are read."""
    try:
        status = metadata.stat()
        files = {path: os.stat(path) for path in digests}  # noqa: PTH116
        unpacked = status.st_mtime if status.st_nlink > 1 else 0  # a copy's time says nothing
        if unpacked < begun:
            return all(_matches(x, digests[x]) for x in files if files[x].st_mtime > unpacked)
        # Unpacked just now. Its metadata's time will tell later builds when that ended.
        # Only linked files count, so that a build beside this one sets the very same time.
        ended = max([unpacked, *(one.st_mtime for one in files.values() if one.st_nlink > 1)])
        os.utime(metadata, (ended, ended))
    except OSError:
        return False
    return True


def _matches(path: str, recorded: str) -> bool:
    algorithm, _, expected = recorded.partition("=")
    with Path(path).open("rb") as file:
        digest = hashlib.file_digest(file, algorithm).digest()
    return expected.rstrip("=") in (
        base64.urlsafe_b64encode(digest).decode().rstrip("="),
        digest.hex(),
    )
