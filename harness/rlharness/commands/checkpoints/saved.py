"""The checkpoints that a run keeps in its output folder, so that it can be resumed."""

import shutil
from contextlib import suppress
from pathlib import Path

import msgspec

from rlharness.cells.plan import Cell
from rlharness.system.files import create_file, digest_of
from rlharness.system.output import (
    BOOKKEEPING,
    SAVED_CHECKPOINTS,
    files_under,
    move_into_output,
    remove_output,
    set_aside,
    write_output,
)


class Record(msgspec.Struct):
    fingerprint: str | None
    outputs: list[float]  # of the policy, as it was saved


class Saved:
    """One cell's checkpoint. Its record is written last, so it is whole or absent."""

    def __init__(self, cell: Cell, out: Path) -> None:
        self._folder = out / SAVED_CHECKPOINTS / digest_of(cell.run_key)
        self._draft = out / BOOKKEEPING / self._folder.name

    def record(self) -> Record | None:
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode((self._folder / "record.json").read_bytes(), type=Record)
        return None

    def discard(self) -> None:
        remove_output(self._folder / "record.json")
        remove_output(self._folder)
        set_aside(*files_under(self._folder))  # no loader may get them with the next checkpoint

    def keep(self, checkpoint: Path, record: Record) -> None:
        create_file(self._folder.parent / ".gitignore", b"*\n")
        shutil.rmtree(self._draft, ignore_errors=True)  # of a run that was killed
        try:
            shutil.copytree(checkpoint, self._draft, symlinks=True)
            move_into_output(self._draft, self._folder / "files")
        finally:
            shutil.rmtree(self._draft, ignore_errors=True)
        write_output(self._folder / "record.json", msgspec.json.encode(record))

    def copy_to(self, checkpoint: Path) -> None:
        """Each loader gets a copy, so that none can change what the next one reads."""
        shutil.copytree(self._folder / "files", checkpoint, symlinks=True, dirs_exist_ok=True)
