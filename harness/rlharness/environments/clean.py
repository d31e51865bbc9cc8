"""Showing the cache, freeing it, and keeping it within its bound. What is in use always stays."""

import logging
import os
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from rlharness.environments.bytecode import keep_bytecode
from rlharness.environments.cached import RECEIPT, prefix_of, read_receipt
from rlharness.model.locks import Lock
from rlharness.model.progress import Progress, silent
from rlharness.system import cache, mirrors
from rlharness.system.cache import cache_folder, disk_use
from rlharness.system.seal import entries_under

logger = logging.getLogger(__name__)

LIMIT_VARIABLE, DEFAULT_LIMIT_GIB = "RLHARNESS_CACHE_LIMIT", 20
_FREED_TO = 0.8  # of the limit, so that the next builds need no count
# What can go on its own, within the downloads. uv and rattler fetch again what they do not find.
_PIECES = (
    *("uv/archive-v*/*", "uv/git-v*", "conda/*/", "conda-python/*/", "interpreters/*"),
    *("unpacked/*/*", "releases/*", "compiled/*", "bytecode"),
    *(f"uv/sdists-v*/{kind}/*" for kind in ("pypi", "index/*", "url", "git", "path", "editable")),
)
_TRASH = ".rlharness-trash"
_LEFT_BY_KILLS = ("scratch/tmp????????", "uv/builds-v*/*", "uv/.tmp*", _TRASH)
# RLHARNESS_CACHE may name a folder that has `downloads` or `envs` of the user's own.
_OUR_DOWNLOADS = (
    *("uv", "conda", "conda-python", "repodata", "solved", "releases", "interpreters", "unpacked"),
    *("repaired", "misstated", "compiled", "bytecode", "gpu-kernels", "parcels", "scratch", _TRASH),
    "locked-versions",
)


class Entry(NamedTuple):
    label: str
    size: int  # a file that several entries share counts for the first
    in_use: bool


def clean(*, dry_run: bool, keep_downloads: bool) -> Iterator[Entry]:
    counted: set[int] = set()
    downloads = cache.downloads_folder()
    for folder in [*filter(Path.is_dir, [downloads]), *_environments()]:
        parts = [folder / name for name in _OUR_DOWNLOADS] if folder == downloads else [folder]
        size = sum(disk_use(part, counted) for part in parts)
        if folder == downloads and keep_downloads:
            continue
        receipt = read_receipt(folder)
        label = f"{receipt.stack} ({receipt.device})" if receipt else "a half-built environment"
        in_use = not _free(folder, dry_run=dry_run)
        yield Entry(cache.DOWNLOADS if folder == downloads else label, size, in_use)


def keep_environment(lock: Lock, folder: Path | None = None) -> None:
    """From now on only `rlharness clean` frees it, or the downloads that it is made of."""
    if not (mark := _keep_mark(prefix_of(lock, folder))).exists():
        mark.parent.mkdir(parents=True, exist_ok=True)
        mark.touch()


def free_environment(lock: Lock, folder: Path | None = None) -> bool:
    """Remove a lock's environment from the cache. Returns False if it is in use or is kept."""
    prefix = prefix_of(lock, folder)
    return not _keep_mark(prefix).exists() and _free(prefix, dry_run=False)


def bound_cache(progress: Progress = silent, limit: int | None = None) -> None:
    """If the cache has outgrown its limit, free what was used longest ago.

    Counting is slow, so it waits until the noted growth calls for it, and until no build runs.
    Offline nothing goes, since nothing could be fetched again.
    """
    limit = _limit() if limit is None else limit
    estimate = cache.estimated_size()
    if (estimate is not None and estimate <= limit) or mirrors.is_offline():
        return
    try:
        with cache.try_lock(cache.lock_file(cache.DOWNLOADS)) as free:
            if free and os.access(cache.downloads_folder(), os.W_OK):
                size = _evict(limit, progress)
                cache.note_size(size if size <= limit else int(limit * _FREED_TO))
    except OSError as error:  # parts of the cache may be read-only, or another user's
        logger.debug("the cache stays as large as it is: %s", error)


def _limit() -> int:
    text = os.environ.get(LIMIT_VARIABLE) or str(DEFAULT_LIMIT_GIB)
    with suppress(ValueError, OverflowError):
        if float(text) >= 0:
            return int(float(text) * 2**30)
    raise mirrors.bad_setting(f"The variable {LIMIT_VARIABLE}", f"{text!r} is not a number of GiB")


@dataclass(eq=False)
class _Piece:
    path: Path
    sizes: dict[int, int] = field(default_factory=dict)  # by inode
    used: float = 0

    @classmethod
    def of(cls, path: Path) -> "_Piece":
        """A download's ctime tells when an environment last linked to it, or let go of it."""
        piece = cls(path)
        for file in [path, *(entry for _, entry in entries_under(path))]:
            with suppress(FileNotFoundError):
                status = os.lstat(file)
                piece.sizes[status.st_ino] = status.st_blocks * 512
                piece.used = max(piece.used, status.st_ctime)
        return piece


def _evict(limit: int, progress: Progress) -> int:
    """Returns the size that is left, without what `download` fetched. No build may be running."""
    downloads = cache.downloads_folder()
    for path in [path for pattern in _LEFT_BY_KILLS for path in downloads.glob(pattern)]:
        shutil.rmtree(path, ignore_errors=True)
    environments, pieces = _unkept_pieces()
    sizes = {inode: size for x in (*environments, *pieces) for inode, size in x.sizes.items()}
    if (size := sum(sizes.values())) <= limit:
        return size
    links = Counter(inode for x in (*environments, *pieces) for inode in x.sizes)
    in_use = {inode for x in environments if not _free(x.path, dry_run=True) for inode in x.sizes}
    for piece in sorted([*environments, *pieces], key=lambda x: x.used):
        if size <= limit * _FREED_TO:
            break
        progress("free what the cache has not used for longest")
        if piece in environments:
            is_freed = not _keep_mark(piece.path).exists() and _free(piece.path, dry_run=False)
        elif is_freed := in_use.isdisjoint(piece.sizes):
            _remove_whole(piece.path)
        if is_freed:
            links.subtract(piece.sizes.keys())
            size -= sum(sizes[inode] for inode in piece.sizes if not links[inode])
    return size


def _unkept_pieces() -> tuple[list[_Piece], list[_Piece]]:
    """The environments and the downloads that `download` did not ask for."""
    kept = [path for path in _environments() if _keep_mark(path).exists()]
    kept_files = {inode for path in kept for inode in _Piece.of(path).sizes}
    kept_names = {name for x in map(read_receipt, kept) if x for name in x.packages}
    environments = [_Piece.of(path) for path in _environments() if path not in kept]
    for one in environments:
        one.used = cache.last_use(one.path.name)
        one.sizes = {inode: size for inode, size in one.sizes.items() if inode not in kept_files}
    # A download was in use for as long as an environment that is made of it.
    used = {inode: x.used for x in sorted(environments, key=lambda x: x.used) for inode in x.sizes}
    pieces = []
    for path in (x for pattern in _PIECES for x in cache.downloads_folder().glob(pattern)):
        if path.name not in kept_names and kept_files.isdisjoint((piece := _Piece.of(path)).sizes):
            piece.used = max([piece.used, *(used.get(inode, 0) for inode in piece.sizes)])
            pieces.append(piece)
    return environments, pieces


def _environments() -> list[Path]:
    found = cache_folder().glob("envs/" + "[0-9a-f]" * 16)
    return sorted(x for x in found if cache.lock_file(x.name).exists() or (x / RECEIPT).exists())


def _keep_mark(prefix: Path) -> Path:
    return prefix.with_name(f"{prefix.name}.keep")


def _remove_whole(path: Path) -> None:
    """A part of a download must never be left under its name."""
    shutil.rmtree(trash := cache.downloads_folder() / _TRASH, ignore_errors=True)
    if path.is_dir():
        shutil.rmtree(path.rename(trash))
    else:
        path.unlink(missing_ok=True)


def _free(folder: Path, *, dry_run: bool) -> bool:
    with cache.try_lock(cache.lock_file(folder.name)) as free:
        if free and not dry_run and folder.exists():
            if folder.name == cache.DOWNLOADS:
                for name in _OUR_DOWNLOADS:
                    _remove_whole(folder / name)
                with suppress(OSError):
                    folder.rmdir()
            else:
                keep_bytecode(folder)
                # First, so that one that is half removed counts as half built.
                (folder / RECEIPT).unlink(missing_ok=True)
                _keep_mark(folder).unlink(missing_ok=True)
                shutil.rmtree(folder)
        return free
