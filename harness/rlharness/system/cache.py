"""The cache's folders, and the file locks that let many processes share them.

envs/<digest>/    one environment for each lock's content
downloads/        what uv and rattler fetched; environments are hard links into it
locks/            held shared by whoever uses a folder, and alone by whoever makes or frees it
locks/size        when the cache was last counted, its bytes then, and a line for each addition
"""

import errno
import os
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rlharness.model.errors import CannotRun, needs_wsl
from rlharness.model.progress import Progress, silent
from rlharness.system.files import replace_file
from rlharness.system.seal import entries_under

DOWNLOADS = "downloads"
UNPACKED = "unpacked"  # within the downloads
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
_COUNT_LASTS = 24 * 3600  # seconds: small additions are not noted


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
        except OSError as error:
            if error.errno in _NO_LOCKS:
                raise _no_locks(path, error) from error
            raise
        else:
            free = True
        yield free
    finally:
        os.close(descriptor)


def _no_locks(path: Path, error: OSError) -> CannotRun:
    in_cache = path.is_relative_to(cache_folder())
    remedy = "set RLHARNESS_CACHE to a folder" if in_cache else "choose a folder"
    return CannotRun(
        "system",
        f"cannot lock {path}, since its file system gives no file locks ({error.strerror}): "
        f"{remedy} on a local disk, or have it mounted with locks "
        "(Lustre needs the option `flock`, and NFS its lock service)",
    )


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
        (parent := downloads_folder() / "scratch").mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=parent) as scratch:
            yield Path(scratch)


def note_use(name: str) -> None:
    with suppress(OSError):  # the cache may be read-only
        os.utime(lock_file(name))


def last_use(name: str) -> float:
    return lock_file(name).stat().st_mtime if lock_file(name).exists() else 0


def note_size(size: int) -> None:
    replace_file(lock_file("size"), f"{int(time.time())}\n{size}\n")


def note_growth(folders: Iterable[Path], *, linked: bool = True) -> None:
    """These are new in the cache. Without `linked`, their hard links are counted elsewhere."""
    counted: set[int] = set()
    if size := sum(disk_use(folder, counted, linked=linked) for folder in folders):
        with suppress(OSError), lock_file("size").open("a", encoding="ascii") as file:
            file.write(f"{size}\n")


def estimated_size() -> int | None:
    """The bytes at the last count and all growth since, or None if it is time to count."""
    try:
        counted_at, *sizes = map(int, lock_file("size").read_bytes().split())
    except (OSError, ValueError):
        return None
    return sum(sizes) if 0 <= time.time() - counted_at < _COUNT_LASTS else None


def disk_use(folder: Path, counted: set[int], *, linked: bool = True) -> int:
    """The bytes of the files whose inodes are not yet in `counted`, to which they are added."""
    size = 0
    for _, entry in entries_under(folder):
        with suppress(OSError):
            status = entry.stat(follow_symlinks=False)
            if status.st_ino not in counted and (linked or status.st_nlink == 1):
                counted.add(status.st_ino)
                size += status.st_blocks * 512
    return size


def downloads_folder() -> Path:
    return cache_folder() / DOWNLOADS


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    chosen = os.environ.get("RLHARNESS_CACHE")
    return (Path(chosen).expanduser() if chosen else user_cache_path("rlharness")).resolve()
