"""A digest of all that a cell's result depends on, to tell which cells a change touches."""

import hashlib
import os
from functools import cache
from pathlib import Path

from rlharness.cells.plan import Cell
from rlharness.execution.inputs import module_files, name_in, project_files
from rlharness.execution.job import source_files
from rlharness.locking.lockfiles import stored_lock
from rlharness.model.stacks import Stack
from rlharness.system.files import digest_of, file_digest
from rlharness.system.project_files import MOST_PROJECT_FILES, files_under

# The parts of rlharness that build, run and judge a cell.
_JUDGING_CODE = ("model", "process", "logs", "environments", "execution", "cells")
HARNESS_INPUT = "rlharness itself"
ENTRY_INPUT = "the entry in the matrix"

Inputs = dict[str, str]  # a digest of each, under a name that can be shown to the user


def fingerprint(cell: Cell) -> str | None:
    """A hash of the cell's inputs, or None if they cannot be listed."""
    return digest_of(found) if (found := inputs_of(cell)) else None


def inputs_of(cell: Cell, files: dict[str, Path] | None = None) -> Inputs | None:
    """`files` are those of `files_of`, if they have been listed already."""
    if not isinstance(cell.stack, Stack) or not (lock := stored_lock(cell.stack, cell.target)):
        return None
    if len(files := files_of(cell) if files is None else files) > MOST_PROJECT_FILES:
        return None
    # In a clone of rlharness its source is a part of the project, which --since compares.
    harness = [Path(__file__).parents[1], cell.matrix.folder / "harness" / "rlharness"]
    return {
        "the lock": lock.content_digest,
        ENTRY_INPUT: digest_of(cell.smoke),
        "the expected failure": digest_of(cell.expect and cell.matrix.rule(cell.expect)),
        HARNESS_INPUT: digest_of(list(map(_judging_code, harness))),
    } | {name: _digest(path) for name, path in files.items()}


def files_of(cell: Cell) -> dict[str, Path]:
    """The files that it may read, under their names as inputs."""
    if not isinstance(cell.stack, Stack) or not (lock := stored_lock(cell.stack, cell.target)):
        return {}
    folder = cell.matrix.folder
    if cell.smoke.module:
        files = module_files(cell.smoke.module, source_files(cell.smoke, folder))
    else:
        files = project_files(folder, cell.smoke, hidden=True)
    for project in lock.projects:
        place = (cell.stack.folder / (project.path or "")).resolve()
        files |= {name_in(folder, x): x for x in files_under([place], place, hidden=True)}
    return {f"the file {name}": path for name, path in files.items()}


def _digest(path: Path) -> str:
    """A link to a folder counts by where it leads, which is also how git stores it."""
    if os.path.isdir(path) and path.is_symlink():  # noqa: PTH112
        return hashlib.sha256(os.fsencode(path.readlink())).hexdigest()
    return file_digest(path)


@cache
def _judging_code(package: Path) -> list[str]:
    paths = (path for layer in _JUDGING_CODE for path in (package / layer).rglob("*.py"))
    return list(map(file_digest, sorted(paths)))
