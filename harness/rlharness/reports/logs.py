"""The logs that results point to. Results may be a stranger's, so no path leaves their folder."""

import os
import shutil
from pathlib import Path

from rlharness.system.output import open_output

HEAD_BYTES = 2000
TAIL_BYTES = 8000


def find_log(folder: Path, log: str | None) -> Path | None:
    """The file's real path, if it is a plain file inside `folder`."""
    if not log or Path(log).is_absolute():
        return None
    try:
        path = (folder / log).resolve()
        return path if path.is_relative_to(folder.resolve()) and path.is_file() else None
    except (OSError, RuntimeError, ValueError):  # too long a name, a loop of links, a NUL
        return None


def read_excerpt(path: Path) -> str:
    """The start of a log, which has its command, and the end, which has its outcome."""
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
        start = file.seek(max(len(head), file.seek(0, os.SEEK_END) - TAIL_BYTES))
        gap = f"\n[… {start - len(head):,} bytes left out …]\n" * (start > len(head))
        return (head + gap.encode() + file.read(TAIL_BYTES)).decode(errors="replace")


def copy_log(source: Path, target: Path) -> None:
    with source.open("rb") as old, open_output(target) as new:
        shutil.copyfileobj(old, new)
