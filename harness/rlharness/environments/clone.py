"""Copying an environment's files fast, and making them fit the folder that they are now in."""

import errno
import os
import shutil
import stat
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from rlharness.environments.archive.restore import relocated, sign
from rlharness.model.errors import CannotRun
from rlharness.model.progress import Progress
from rlharness.process.workers import Workers
from rlharness.system.files import MIB, replace_file
from rlharness.system.resources import usable_cores

_FICLONE = 0x40049409  # Linux's request for a reflink
_BATCH = 64  # files for one thread at a time


def copy_files(
    source: Path,
    target: Path,
    names: Sequence[str],
    progress: Progress,
    *,
    reflinks: bool = True,
    follow_links: bool = False,
) -> None:
    """Copy these files and symbolic links in parallel. Each copy is writable, and keeps its time.

    With `reflinks`, a copy shares its blocks until it is written, where the file system can.
    With `follow_links`, a link becomes a copy of its file, so no write can pass through it.
    """
    copier = _Copier(str(source), str(target), reflinks, follow_links)
    try:
        _copy_in_parallel(copier, names, progress)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        size = sum(os.lstat(f"{source}/{name}").st_size for name in names)
        message = f"there is no room in {target} for {size / 1e6:,.0f} MB of files"
        raise CannotRun("disk-full", f"{message}: free some, or choose another disk") from error


def _copy_in_parallel(copier: "_Copier", names: Sequence[str], progress: Progress) -> None:
    batch, folders = [], set[str]()
    with Workers(min(usable_cores(), 8)) as pool:
        watched, copying = pool.watched(progress), []
        for name in names:
            if (folder := name.rpartition("/")[0]) not in folders:
                folders.add(folder)
                os.makedirs(f"{copier.target}/{folder}", exist_ok=True)
            batch.append(name)
            if len(batch) == _BATCH:
                copying.append(pool.submit(copier.copy_all, batch, watched))
                batch = []
        copier.copy_all(batch, watched)
        for one in copying:
            one.result()


@dataclass
class _Copier:
    source: str
    target: str
    reflinks: bool
    follow_links: bool

    def copy_all(self, names: list[str], progress: Progress) -> None:
        progress("copy the environment")
        for name in names:
            self._copy(f"{self.source}/{name}", f"{self.target}/{name}")

    def _copy(self, source: str, target: str) -> None:
        """shutil would make three times the system calls."""
        try:
            old = os.open(source, os.O_RDONLY | (0 if self.follow_links else os.O_NOFOLLOW))
        except OSError as error:
            if error.errno != errno.ELOOP:
                raise
            os.symlink(os.readlink(source), target)
            return
        try:
            status = os.fstat(old)
            mode = stat.S_IMODE(status.st_mode) | stat.S_IWUSR
            if sys.platform == "linux":
                self._copy_on_linux(old, target, status, mode)
            else:
                self._copy_on_macos(source, target, mode)
        finally:
            os.close(old)

    def _copy_on_linux(self, old: int, target: str, status: os.stat_result, mode: int) -> None:
        new = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        try:
            left = 0 if self.reflinks and self._reflink(old, new) else status.st_size
            while left and (sent := os.sendfile(new, old, None, min(left, 256 * MIB))):
                left -= sent
            if left:
                raise OSError(errno.EIO, "the copy is shorter than its source", target)
            if not target.endswith(".pyc"):  # bytecode is valid for a source of this very time
                os.utime(new, ns=(status.st_atime_ns, status.st_mtime_ns))
        finally:
            os.close(new)

    def _reflink(self, old: int, new: int) -> bool:
        import fcntl

        try:
            fcntl.ioctl(new, _FICLONE, old)
        except OSError:  # the file system has none, or the cache is on another
            self.reflinks = False
            return False
        return True

    def _copy_on_macos(self, source: str, target: str, mode: int) -> None:
        import ctypes

        names = os.fsencode(source), os.fsencode(target)
        if not self.reflinks or ctypes.CDLL(None).clonefile(*names, 0) != 0:
            shutil.copy2(source, target)
        os.chmod(target, mode)


def relocate(folder: Path, names: Iterable[str], old_prefix: str, new_prefix: str) -> list[str]:
    """Put the new path in these files where they have the old. Returns those that had it.

    It is safe to repeat, also where one path begins with the other.
    """
    changed = []
    for name in names:
        if (path := folder / name).is_symlink() or not path.is_file():
            continue
        if os.fsencode(old_prefix) in (content := path.read_bytes()):
            if old_prefix in new_prefix:
                content = relocated(content, new_prefix, old_prefix)
            content = relocated(content, old_prefix, new_prefix)
            replace_file(path, content, keep_mode=True)
            sign(path, content)
            drop_bytecode(path)
            changed.append(name)
    return changed


def drop_bytecode(source: Path) -> None:
    """Python would not notice a change within one second that keeps the size."""
    for bytecode in source.parent.glob(f"__pycache__/{source.stem}.*.pyc"):
        with suppress(FileNotFoundError):
            bytecode.unlink()
