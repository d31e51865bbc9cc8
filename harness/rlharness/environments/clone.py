"""Copying a built environment to another folder, fast, and with its bytecode."""

import os
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, json

from rlharness.environments.archive.restore import relocated, sign
from rlharness.system.resources import usable_cores

SHARED_FILES = "shared-files.txt"  # startup.py reads it
# Few files are this large, they make up most of the disk space, and they are seldom edited.
_SHARED_FROM = 64 * 1024
# These are too many to check at each start. Python never writes into bytecode, nor reads a header.
_SHARED_UNCHECKED = (".pyc", ".h", ".inc")


class _CondaPath(Struct, rename={"path": "_path"}):
    path: str
    prefix_placeholder: str | None = None


class _CondaPaths(Struct):
    paths: list[_CondaPath]


class _CondaRecord(Struct):
    paths_data: _CondaPaths


class _Cloner(NamedTuple):
    source: str
    target: str
    holding_prefix: set[str]

    def clone_files(self, names: list[str]) -> list[str]:
        """Returns a line of SHARED_FILES for each large file that was linked."""
        shared = []
        for name in names:
            source, target = f"{self.source}/{name}", f"{self.target}/{name}"
            status = os.stat(source)
            # A file that the cache shares with its downloads cannot hold the prefix.
            if status.st_nlink == 1 and (name in self.holding_prefix or name.startswith("bin/")):
                content = relocated(Path(source).read_bytes(), self.source, self.target)
                Path(target).write_bytes(content)
                Path(target).chmod(status.st_mode)
                sign(Path(target), content)
            elif name.endswith(_SHARED_UNCHECKED) and _link(source, target, status):
                pass
            elif status.st_size >= _SHARED_FROM and _link(source, target, status):
                shared.append(f"{status.st_ino} {status.st_mtime_ns} {name}\n")
            else:
                _copy(source, target, status)
        return shared


def clone_environment(source: Path, target: Path, leaving_out: set[str]) -> None:
    """Large files, bytecode and headers become read-only hard links. The rest are copies."""
    cloner = _Cloner(str(source), str(target), _holding_prefix(source))
    with ThreadPoolExecutor(min(usable_cores(), 8)) as pool:
        pending, cloning = [""], []
        target.mkdir(parents=True, exist_ok=True)
        while pending:
            folder, files = pending.pop(), []
            for entry in os.scandir(f"{source}/{folder}"):
                if (name := folder + entry.name) in leaving_out:
                    continue
                if entry.is_symlink():
                    os.symlink(os.readlink(entry), f"{target}/{name}")
                elif entry.is_dir():
                    os.mkdir(f"{target}/{name}")
                    pending.append(f"{name}/")
                elif entry.name.endswith(".pyc") or not folder.endswith("__pycache__/"):
                    files.append(name)  # the rest is bytecode that a run is still writing
            cloning.append(pool.submit(cloner.clone_files, files))
        shared = [line for one in cloning for line in one.result()]
    (target / SHARED_FILES).write_text("".join(shared), encoding="utf-8")


def _holding_prefix(prefix: Path) -> set[str]:
    paths = prefix.glob("conda-meta/*.json")
    records = (json.decode(path.read_bytes(), type=_CondaRecord) for path in paths)
    return {x.path for record in records for x in record.paths_data.paths if x.prefix_placeholder}


def _link(source: str, target: str, status: os.stat_result) -> bool:
    try:
        if status.st_mode & 0o222:
            os.chmod(source, stat.S_IMODE(status.st_mode) & ~0o222)
        os.link(source, target)
    except OSError:  # the cache is on another disk, or is another user's
        return False
    return True


def _copy(source: str, target: str, status: os.stat_result) -> None:
    """With its time, which the bytecode records. shutil would make twice the system calls."""
    mode = stat.S_IMODE(status.st_mode) | stat.S_IWUSR
    with (
        open(source, "rb", buffering=0) as old,
        open(os.open(target, os.O_WRONLY | os.O_CREAT, mode), "wb") as new,
    ):
        while chunk := old.read(min(status.st_size + 1, 2**20)):
            new.write(chunk)
        new.flush()
        os.utime(new.fileno(), ns=(status.st_atime_ns, status.st_mtime_ns))
