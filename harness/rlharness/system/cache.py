"""The cache's folders, and the file locks that let many processes share them.

envs/<digest>/    one environment for each lock's content
downloads/        what uv and rattler fetched; environments are hard links into it
locks/            held shared by whoever uses a folder, and alone by whoever makes or frees it
"""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rlharness.model.errors import needs_wsl
from rlharness.model.progress import Progress, silent

DOWNLOADS = "downloads"
UNPACKED = "unpacked"  # within the downloads


@contextmanager
def try_lock(path: Path, *, shared: bool = False) -> Iterator[bool]:
    """Hold a file lock if it is free, and say whether it was. It is released if we die."""
    try:
        import fcntl
    except ImportError:
        raise needs_wsl() from None
    path.parent.mkdir(parents=True, exist_ok=True)
    # NFS wants a writable file for a sole lock; an image's cache is read-only.
    descriptor = os.open(path, (os.O_RDONLY if shared else os.O_RDWR) | os.O_CREAT, 0o666)
    try:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            free = False
        else:
            free = True
        yield free
    finally:
        os.close(descriptor)


@contextmanager
def locked(
    path: Path, waiting_for: str, progress: Progress, *, shared: bool = False
) -> Iterator[None]:
    while True:
        with try_lock(path, shared=shared) as free:
            if free:
                yield
                return
        progress(f"wait for {waiting_for}")
        time.sleep(0.05)


def lock_file(name: str) -> Path:
    return cache_folder() / "locks" / name


@contextmanager
def scratch_folder(progress: Progress = silent) -> Iterator[Path]:
    """A scratch folder beside the downloads, which stay until the block ends."""
    with locked(lock_file(DOWNLOADS), "`rlharness clean`", progress, shared=True):
        (parent := cache_folder() / DOWNLOADS / "scratch").mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=parent) as scratch:
            yield Path(scratch)


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    chosen = os.environ.get("RLHARNESS_CACHE")
    return (Path(chosen).expanduser() if chosen else user_cache_path("rlharness")).resolve()
