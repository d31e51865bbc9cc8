"""What the Python processes of a run read and wrote. Other programs, and C code, are not seen."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from rlharness.system.cache import cache_folder


@dataclass
class Accesses:
    read: dict[Path, str] = field(default_factory=dict)  # before any write, with the stamp then
    written: set[Path] = field(default_factory=set)  # a folder stands for all that is in it
    listed: set[Path] = field(default_factory=set)
    staged: set[str] = field(default_factory=set)  # the files of a module's copy that it read
    variables: set[str] = field(default_factory=set)
    is_complete: bool = True  # False if there were too many to note

    def wrote(self, path: Path) -> bool:
        """Whether the run wrote, moved or deleted this file, under whichever name."""
        if not self.written:
            return False
        real = Path(os.path.realpath(path))
        return not self.written.isdisjoint((real, *real.parents))


def read_accesses(scratch: Path) -> Accesses:
    """From the notes of record_accesses.py, less the run's own scratch files and the cache."""
    found, fields = Accesses(), []
    with suppress(OSError):
        fields = os.fsdecode((scratch / "recorder/accesses").read_bytes()).split("\0")
    ours = (scratch, scratch.resolve(), cache_folder())
    for kind, name, stamp in zip(fields[::3], fields[1::3], fields[2::3], strict=False):
        path = Path(name)
        if kind == "too-many":
            found.is_complete = False
        elif kind == "variable":
            found.variables.add(name)
        elif path.is_relative_to(scratch / "staged"):
            found.staged.add(path.relative_to(scratch / "staged").as_posix())
        elif any(map(path.is_relative_to, ours)):
            continue
        elif kind == "write":
            found.written.add(Path(os.path.realpath(path)))
        elif kind == "list":
            found.listed.add(path)
        elif not found.wrote(path):
            found.read.setdefault(path, stamp)
    return found
