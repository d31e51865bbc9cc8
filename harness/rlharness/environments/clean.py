"""Showing and freeing the cache, never what is in use."""

import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from rlharness.environments.bytecode import keep_bytecode
from rlharness.environments.cached import RECEIPT, prefix_of, read_receipt
from rlharness.model.locks import Lock
from rlharness.model.progress import silent
from rlharness.registries import uv
from rlharness.system import cache
from rlharness.system.cache import cache_folder


class Entry(NamedTuple):
    label: str
    size: int  # a file that several entries share counts for the first
    in_use: bool


def clean(*, dry_run: bool, keep_downloads: bool) -> Iterator[Entry]:
    counted: set[int] = set()
    downloads = cache_folder() / cache.DOWNLOADS
    folders = [*filter(Path.is_dir, [downloads]), *sorted(cache_folder().glob("envs/" + "?" * 16))]
    for folder in folders:
        size = disk_use(folder, counted)
        if folder == downloads and keep_downloads:
            continue
        receipt = read_receipt(folder)
        label = f"{receipt.stack} ({receipt.device})" if receipt else "a half-built environment"
        in_use = not _free(folder, dry_run=dry_run)
        yield Entry(cache.DOWNLOADS if folder == downloads else label, size, in_use)


def bound_downloads(limit: int, largest: Sequence[str]) -> int:
    """Keep the downloads under `limit` bytes, and return their size.

    The packages in `largest` go first, and then all.
    """
    downloads = cache_folder() / cache.DOWNLOADS
    if (size := disk_use(downloads, set())) <= limit:
        return size
    with cache.locked(cache.lock_file(cache.DOWNLOADS), "other builds", silent):
        for name in largest:
            _remove_whole(downloads / cache.UNPACKED / name)
        uv.evict_from_cache(largest)
        if (size := disk_use(downloads, set())) <= limit * 3 / 4:
            return size
        _remove_whole(downloads)
        return 0


def _remove_whole(folder: Path) -> None:
    """What is found among the downloads is trusted, so a part must never be left under its name."""
    shutil.rmtree(trash := folder.with_suffix(".trash"), ignore_errors=True)
    if folder.exists():
        shutil.rmtree(folder.rename(trash))


def free_environment(lock: Lock) -> bool:
    """Remove a lock's environment from the cache. Returns False if it is in use."""
    return _free(prefix_of(lock), dry_run=False)


def _free(folder: Path, *, dry_run: bool) -> bool:
    with cache.try_lock(cache.lock_file(folder.name)) as free:
        if free and not dry_run and folder.exists():
            # First, so that one that is half removed counts as half built.
            (folder / RECEIPT).unlink(missing_ok=True)
            if folder.name == cache.DOWNLOADS:
                _remove_whole(folder)
            else:
                keep_bytecode(folder)
                shutil.rmtree(folder)
        return free


def disk_use(folder: Path, counted: set[int]) -> int:
    size = 0
    for place, _, names in os.walk(folder):
        for name in names:
            try:
                status = os.lstat(f"{place}/{name}")
            except OSError:
                continue
            if status.st_ino not in counted:
                counted.add(status.st_ino)
                size += status.st_blocks * 512
    return size
