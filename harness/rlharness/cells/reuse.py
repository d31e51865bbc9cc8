"""What each run started from, read and wrote, and so whether its result still holds.

A file that changes while a run is under way is either the run's output or somebody's edit. It
counts as an edit until the run is shown to have written it.
"""

import os
import re
import time
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from itertools import chain
from pathlib import Path

import msgspec
from msgspec import Struct

from rlharness.cells.fingerprint import Inputs, files_of, inputs_of
from rlharness.cells.plan import Cell
from rlharness.execution.accesses import Accesses, Seen, variable_digests
from rlharness.execution.inputs import CODE_SUFFIXES, command_words
from rlharness.execution.job import source_files
from rlharness.execution.launch import inherited_variables
from rlharness.execution.record_accesses import stamp
from rlharness.model.stacks import Stack
from rlharness.system.files import digest_of
from rlharness.system.output import BOOKKEEPING, write_output
from rlharness.system.project_files import MOST_PROJECT_FILES

_ABSENT = ""
_NUMBERING = re.compile(r"[0-9a-f]*\d[0-9a-f]*")
_REDIRECTED = re.compile(r"""(?:>|\btee\s+(?:-a\s+)?)\s*["']?([^\s;&|>"']+)""")


class Snapshot:
    """A cell's inputs at one moment. `inputs` is None if they cannot be listed."""

    def __init__(self, cell: Cell) -> None:
        self.cell, self.taken, self.files = cell, time.time(), files_of(cell)
        # A link to a folder has that folder's time, which says nothing of the link.
        self.stamps = {x: stamp(path) for x, path in self.files.items() if not os.path.isdir(path)}  # noqa: PTH112
        self.inputs = inputs_of(cell, self.files)

    def digest(self, name: str) -> str:
        return (self.inputs or {}).get(name, _ABSENT)


class Record(Struct, kw_only=True):
    finished: datetime | None  # as in its result
    ended: float
    inputs: Inputs
    variables: Inputs
    asked_for: list[str]  # variables
    seen: list[Seen]  # what it is known to have used, wherever that lies
    is_complete: bool
    # The files that changed while it ran, as it left them.
    written: Inputs = {}
    unexplained: Inputs = {}
    suspected: Inputs = {}  # they are its outputs if the next run changes them again


class Records:
    """Those of one output folder. They stay out of git, since they are of this machine."""

    def __init__(self, out: Path) -> None:
        self._folder = out / BOOKKEEPING / "inputs"

    def add(
        self, key: object, finished: datetime | None, before: Snapshot, accesses: Accesses
    ) -> None:
        after = Snapshot(before.cell)
        record = Record(
            finished=finished,
            ended=time.time(),
            inputs=before.inputs or {},
            variables=_variables(accesses.variables),
            asked_for=sorted(filter(str.isascii, accesses.variables)),
            seen=_seen(before, accesses),
            is_complete=accesses.is_complete,
        )
        if last := self.find(key):  # other runs' records count on these
            record.written = {x: was for x, was in last.written.items() if after.digest(x) == was}
        self._sort_changes(record, before, after, accesses)
        write_output(self._folder / ".gitignore", "*\n")
        write_output(self._path(key), msgspec.json.encode(record))

    def why_changed(self, cell: Cell, key: object, finished: datetime | None) -> str | None:
        """Why the result that `finished` then no longer holds, or None if it does."""
        if not isinstance(cell.stack, Stack):
            return "with --python there is no lock to show that nothing changed"
        if (now := inputs_of(cell)) is None:
            most = f"{MOST_PROJECT_FILES:,}"
            return f"the lock is missing, or the project has over {most} files to check"
        if not (record := self.find(key)) or record.finished != finished:
            return "this folder has no record of what the last run started from"
        return self.why_stale(record, now, cell.matrix.folder)

    def find(self, key: object) -> Record | None:
        return self._read(self._path(key))

    def why_stale(
        self, record: Record, now: Inputs, folder: Path, ignored: Collection[str] = ()
    ) -> str | None:
        def is_output(name: str) -> bool:
            return (name, now.get(name, _ABSENT)) in self._outputs

        if not record.is_complete:
            return "the last run used too many files to check"
        inputs = (
            x for x in _differing(record.inputs, now) if x not in {*ignored, *record.unexplained}
        )
        variables = _differing(record.variables, _variables(record.asked_for))
        reasons = chain(
            (f"{name} changed" for name in inputs if not is_output(name)),
            (f"{x} changed during the last run" for x in record.unexplained if not is_output(x)),
            (f"the variable {name} changed" for name in variables),
            (f"{seen.name} changed" for seen in record.seen if not seen.holds(folder)),
        )
        return next(reasons, None)

    def _sort_changes(
        self, record: Record, before: Snapshot, after: Snapshot, accesses: Accesses
    ) -> None:
        if not (changed := _differing(before.stamps, after.stamps)):
            return
        folder, words = before.cell.matrix.folder, command_words(before.cell.smoke)
        named = {os.path.normpath(folder / word) for word in words}
        redirected = {os.path.normpath(folder / x) for x in _REDIRECTED.findall(" ".join(words))}
        read = {os.path.realpath(path) for path in accesses.read}
        listed = {os.path.realpath(path) for path in accesses.listed}
        earlier = {
            item for one in self._all if one.ended < before.taken for item in one.suspected.items()
        }
        numbered = {_NUMBERING.sub("#", name) for name, _ in earlier}
        for name in changed:
            path = after.files.get(name) or before.files[name]
            old, new = before.digest(name), after.digest(name)
            wrote = accesses.wrote(path) or str(path) in redirected
            if wrote and (old in (new, _ABSENT) or os.path.realpath(path) not in read):
                record.written[name] = new
                continue
            # Another program may have written it, or the run may keep its own state there.
            is_new = old == _ABSENT and os.path.realpath(path.parent) not in listed
            recurs = (name, old) in earlier or (is_new and _NUMBERING.sub("#", name) in numbered)
            is_source = path.suffix in CODE_SUFFIXES or path.name.startswith(".env")
            is_source |= str(path) in named and not _is_binary(path)
            if not is_source and (recurs or wrote or is_new or old == new or _is_binary(path)):
                record.suspected[name] = new
            (record.written if recurs and not is_source else record.unexplained)[name] = new

    @cached_property
    def _all(self) -> list[Record]:
        return list(filter(None, map(self._read, self._folder.glob("*.json"))))

    @cached_property
    def _outputs(self) -> set[tuple[str, str]]:
        return {output for record in self._all for output in record.written.items()}

    def _path(self, key: object) -> Path:
        return self._folder / f"{digest_of(key)}.json"

    def _read(self, path: Path) -> Record | None:
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode(path.read_bytes(), type=Record)
        return None


def _variables(asked_for: Collection[str]) -> Inputs:
    return variable_digests(inherited_variables(is_locked=True), asked_for)


def _seen(before: Snapshot, accesses: Accesses) -> list[Seen]:
    smoke, folder = before.cell.smoke, before.cell.matrix.folder
    staged = source_files(smoke, folder) if accesses.staged else {}
    programs = [path for path in before.files.values() if os.access(path, os.X_OK)]
    return [
        *accesses.files(folder),
        *accesses.folders(folder),
        *(Seen.now("file", staged[name], folder) for name in accesses.staged & staged.keys()),
        *(Seen.now("usable", path, folder) for path in programs),
    ]


def _is_binary(path: Path) -> bool:
    """Such as a checkpoint, and unlike what people edit."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                start = file.read(8192)
            return b"\0" in start and not start.startswith((b"\xff\xfe", b"\xfe\xff"))
    return False


def _differing(before: Inputs, after: Inputs) -> list[str]:
    return sorted(name for name in {*before, *after} if before.get(name) != after.get(name))
