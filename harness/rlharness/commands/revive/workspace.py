"""Paths for a revival: the command's in the project's copy, and the output folder."""

import os
import shutil
from itertools import count
from pathlib import Path

from rlharness.model.errors import BadInput
from rlharness.packages.project.folder import RECORDS, copy_project
from rlharness.search.delivery import ENVIRONMENT, is_free, is_unfinished, require_free
from rlharness.system.output import (
    BOOKKEEPING,
    files_under,
    move_into_output,
    not_ours,
    remove_output,
    set_aside,
)

_DRAFT = Path(BOOKKEEPING, "copy")


def within_copy(word: str, project: Path) -> str:
    """A word of the command, with any path into the project turned to the copy."""
    flag, equals, value = word.partition("=") if word.startswith("-") else ("", "", word)
    if value.startswith(("/", "../")) and "\0" not in value:
        real = Path(os.path.realpath(project / value))
        if real.is_relative_to(project):
            return f"{flag}{equals}{real.relative_to(project)}"
    return word


def output_folder(project: Path, out: Path | None) -> Path:
    """The output folder: new or empty, or left by a revival that failed or was killed."""
    if out is None:
        beside = project.parent if Path.cwd().is_relative_to(project) else Path.cwd()
        names = (f"{project.name}-revived{f'-{n}' * (n > 1)}" for n in count(1))
        out = next(beside / x for x in names if not _was_taken_over(project, beside / x))
    out = out.resolve()
    if out.is_relative_to(project):
        raise BadInput(f"{out} is inside the project, which revive never edits: give another --out")
    if is_unfinished(out, RECORDS) and (edited := _in_the_way(project, out)):
        raise BadInput(
            f"{edited[0]} is not as revive left it, and the project's copy would replace it: "
            "move or delete it, or give another --out"
        )
    return require_free(out, RECORDS)


def _was_taken_over(project: Path, out: Path) -> bool:
    """Whether the user has gone on working in what an unfinished revival left."""
    return is_unfinished(out, RECORDS) and (
        not is_free(out, RECORDS) or bool(_in_the_way(project, out))
    )


def _in_the_way(project: Path, out: Path) -> list[Path]:
    return not_ours(out, (x for x in _files(out) if os.path.lexists(project / x.relative_to(out))))


def _entries(out: Path) -> list[Path]:
    return [x for x in out.iterdir() if x.name not in (RECORDS, ENVIRONMENT, BOOKKEEPING)]


def _files(out: Path) -> list[Path]:
    files = (file for entry in _entries(out) for file in files_under(entry))
    return [file for file in files if "__pycache__" not in file.relative_to(out).parts]


class Copies:
    """Makes the fresh copies: a checkpoint that one attempt left must not help the next."""

    def __init__(self, project: Path, out: Path) -> None:
        self._project, self.out = project, out
        self._users: set[Path] | None = None  # their files in `out`, once a command may run there

    def fill(self, copy: Path) -> None:
        """`copy` is the output folder, or else a scratch folder."""
        if copy != self.out:
            shutil.rmtree(copy, ignore_errors=True)
            copy_project(self._project, copy)
            return
        self.clear()
        self._users = set(_files(copy))
        copy_project(self._project, draft := copy / _DRAFT)
        for ledger in list(draft.rglob(BOOKKEEPING)):  # the project may hold reports
            shutil.rmtree(ledger, ignore_errors=True)
        move_into_output(draft, copy)

    def clear(self) -> None:
        """Empty the output folder of the project's copy, and of what an attempt added to it.

        The user may have saved a file there meanwhile, so those are set aside and not deleted.
        """
        self.remove_copy()
        if self._users is not None:
            set_aside(*(file for file in _files(self.out) if file not in self._users))
            self.remove_copy()
        self._users = None

    def remove_copy(self) -> None:
        shutil.rmtree(self.out / _DRAFT, ignore_errors=True)
        for entry in _entries(self.out):
            for file in list(files_under(entry)):
                if file.match("__pycache__/*.pyc") or file.parent.suffix == ".egg-info":
                    file.unlink()
            remove_output(entry)
