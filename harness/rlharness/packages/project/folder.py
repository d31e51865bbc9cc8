"""A project's folder: where its code is, and copies of it in which that code may write."""

import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path

from rlharness.model.errors import BadInput
from rlharness.system.files import MIB

MOST_GIB = 4
RECORDS = ".revive"  # in revive's output folder: its account and the logs
_AN_ENVIRONMENT = ("pyvenv.cfg", "conda-meta", RECORDS)


def import_roots(project: Path) -> list[str]:
    """The folders that installing the project would have made importable."""
    return [".", "src"] if (project / "src").is_dir() else ["."]


def _entries(project: Path) -> Iterator[Path]:
    for place, folders, names in os.walk(project):
        folders[:] = [
            name
            for name in folders
            if name not in ("__pycache__", RECORDS)
            and not any(os.path.lexists(Path(place, name, mark)) for mark in _AN_ENVIRONMENT)
        ]
        # A `.git` file points at the original's repository, which git would then write to.
        yield from (Path(place, name) for name in folders + [n for n in names if n != ".git"])


def source_files(project: Path, suffix: str) -> list[Path]:
    files = (path for path in _entries(project) if path.suffix == suffix and path.is_file())
    return [path for path in files if path.stat().st_size < 4 * MIB]


def require_small(project: Path) -> None:
    size = 0
    for path in _entries(project):
        if (size := size + path.lstat().st_size) > MOST_GIB * 2**30:
            raise BadInput(
                f"{project} is larger than the limit of {MOST_GIB} GiB, and each attempt copies "
                "it: move its data elsewhere, and leave a symbolic link"
            )


def copy_project(project: Path, copy: Path) -> None:
    """Copy all but environments and caches. A link within the project points into the copy."""
    copy.mkdir(parents=True, exist_ok=True)
    for path in _entries(project):
        target = copy / path.relative_to(project)
        if path.is_symlink():
            real = Path(os.path.realpath(path))
            inside = real.is_relative_to(project)
            target.symlink_to(os.path.relpath(real, path.parent) if inside else real)
        elif path.is_dir():
            target.mkdir(exist_ok=True)
        elif path.is_file():
            shutil.copyfile(path, target)
            target.chmod(path.stat().st_mode | stat.S_IWUSR)
