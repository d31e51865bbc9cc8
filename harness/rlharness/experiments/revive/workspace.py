"""Paths for a revival: the command's in the project's copy, and the output folder."""

import os
from pathlib import Path

from rlharness.experiments.delivery import require_free
from rlharness.model.errors import BadInput
from rlharness.packages.project.folder import RECORDS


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
        out = beside / f"{project.name}-revived"
    out = out.resolve()
    if out.is_relative_to(project):
        raise BadInput(f"{out} is inside the project, which revive never edits: give another --out")
    return require_free(out, RECORDS)
