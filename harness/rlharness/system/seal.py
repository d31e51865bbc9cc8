"""The one check that a folder of the cache holds what was put there.

Its files are hard links, so an edit anywhere else may reach them, and may leave their size and
time as they were. No edit leaves their ctime. Making or deleting a link changes that too, so a
new ctime is only the reason to read a file again.
"""

import hashlib
import os
import stat
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from rlharness.system.files import MIB, replace_file
from rlharness.system.resources import usable_cores

SEAL = "rlharness-seal.json"
ABSENT = "absent"  # in place of the digest of what cannot be read
_BATCH = 100  # files for one thread at a time


class _Seen(NamedTuple):
    stamp: str  # the inode alone, if the file changed too lately for a further change to show
    digest: str

    @property
    def inode(self) -> str:
        return self.stamp.partition(" ")[0]


_by_inode: dict[tuple[int, int], _Seen] = {}  # so that one process reads no file twice


def seal(folder: Path) -> None:
    """Record the content of all that the folder holds now."""
    names = [name for name, _ in _sealable(folder)]
    _write(folder, _look_at(folder, names))


def is_intact(folder: Path) -> bool:
    """Whether the folder is as it was sealed. Python may have compiled more of it."""
    try:
        sealed = msgspec.json.decode((folder / SEAL).read_bytes(), type=dict[str, _Seen])
        stamps = {
            name: _stamp(entry.stat(follow_symlinks=False))
            for name, entry in _sealable(folder)
            if name in sealed or not is_bytecode(name)
        }
    except (OSError, msgspec.DecodeError):
        return False
    if not all(map(is_bytecode, stamps.keys() ^ sealed.keys())):
        return False
    now = _look_at(folder, [name for name in stamps if stamps[name] != sealed[name].stamp])
    changed = [name for name in now if now[name].digest != sealed[name].digest]
    if not all(map(is_bytecode, changed)):
        return False
    with suppress(OSError):  # the cache may be read-only
        # Python replaces bytecode whole, so one that was written in place is compiled again.
        for name in (name for name in changed if now[name].inode == sealed[name].inode):
            (folder / name).unlink(missing_ok=True)
            del stamps[name]
        if now:
            _write(folder, {name: now.get(name, sealed[name]) for name in stamps})
    return True


def intact_copy(stem: Path) -> tuple[Path, bool]:
    """The first of STEM.0, STEM.1 and so on that is intact (True), or else is yet to be made.

    One that was changed stays where it is, since another run may be using it.
    """
    number = 0
    while ((folder := stem.with_name(f"{stem.name}.{number}")) / SEAL).exists():
        if is_intact(folder):
            with suppress(OSError):  # so that the cache frees others first
                os.utime(folder)
            return folder, True
        with suppress(OSError):  # so that it is not read again
            (folder / SEAL).write_bytes(b"")
        number += 1
    return folder, False


def file_digests(folder: Path, names: Sequence[str]) -> dict[str, str]:
    """The SHA-256 of each of these files. A symbolic link gives its target."""
    return {name: seen.digest for name, seen in _look_at(folder, names).items()}


def is_bytecode(name: str) -> bool:
    return "__pycache__/" in name


def entries_under(folder: Path, within: str = "") -> Iterator[tuple[str, os.DirEntry[str]]]:
    """All but the folders, each with its path from `folder`. pathlib takes five times as long."""
    pending = [within and f"{within}/"]
    while pending:
        parent = pending.pop()
        with suppress(FileNotFoundError, NotADirectoryError):
            for entry in os.scandir(f"{folder}/{parent}"):
                if entry.is_dir(follow_symlinks=False):
                    pending.append(f"{parent}{entry.name}/")
                else:
                    yield parent + entry.name, entry


def _sealable(folder: Path) -> Iterator[tuple[str, os.DirEntry[str]]]:
    own = (SEAL, f".{SEAL}.")  # with its drafts
    return ((name, entry) for name, entry in entries_under(folder) if not name.startswith(own))


def _write(folder: Path, files: dict[str, _Seen]) -> None:
    replace_file(folder / SEAL, msgspec.json.encode(files))


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _look_at(folder: Path, names: Sequence[str]) -> dict[str, _Seen]:
    def look(start: int) -> list[tuple[str, _Seen]]:
        return [(name, _see(f"{folder}/{name}")) for name in names[start : start + _BATCH]]

    with ThreadPoolExecutor(min(usable_cores(), 8)) as pool:
        return dict(x for batch in pool.map(look, range(0, len(names), _BATCH)) for x in batch)


def _see(path: str) -> _Seen:
    try:
        status, now = os.lstat(path), time.time_ns()
        stamp, inode = _stamp(status), (status.st_dev, status.st_ino)
        if (known := _by_inode.get(inode)) and known.stamp == stamp:
            return known
        digest = _digest(path, status)
    except OSError:
        return _Seen("", ABSENT)
    tick = 20 * 10**6 if status.st_ctime_ns % 10**9 else 2 * 10**9  # some keep whole seconds
    is_settled = now - status.st_ctime_ns > tick
    _by_inode[inode] = seen = _Seen(stamp if is_settled else str(status.st_ino), digest)
    return seen


def _digest(path: str, status: os.stat_result) -> str:
    if stat.S_ISLNK(status.st_mode):
        return f"link to {Path(path).readlink()}"
    if not stat.S_ISREG(status.st_mode):
        return "no file"
    digest, descriptor = hashlib.sha256(), os.open(path, os.O_RDONLY)
    try:
        while chunk := os.read(descriptor, min(status.st_size + 1, MIB)):
            digest.update(chunk)
    finally:
        os.close(descriptor)
    return digest.hexdigest()
