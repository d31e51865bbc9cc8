"""What the user asked of `revive`, checked before anything runs."""

import math
import os
import re
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path

from msgspec.structs import replace

from rlharness.commands.revive.recipe import Recipe
from rlharness.commands.revive.workspace import within_copy
from rlharness.matrix.entries import check_pattern
from rlharness.model.errors import BadInput
from rlharness.model.locks import Lock
from rlharness.model.stacks import Smoke
from rlharness.model.targets import Device
from rlharness.packages.project.code import OLDEST_PYTHON
from rlharness.packages.project.folder import import_roots
from rlharness.search.delivery import checked_command

_FIRST_DAY = date(2015, 1, 1)
# With no network and no display these would wait, or fail, whatever their versions.
_UNATTENDED = {
    "wandb": {"WANDB_MODE": "dryrun"},  # the one spelling of "offline" that all releases take
    "matplotlib": {"MPLBACKEND": "Agg"},
    "pygame": {"SDL_VIDEODRIVER": "dummy"},
}


@dataclass(frozen=True, kw_only=True)
class Request:
    project: Path
    words: tuple[str, ...]
    as_of: datetime | None = None
    python: str | None = None
    out: Path | None = None
    files: tuple[Path, ...] = ()
    extra: tuple[str, ...] = ()
    run_for: float | None = None
    progress: str | None = None
    timeout: float = 600
    attempts: int = 12
    network: bool = False
    device: Device = "cpu"

    def __post_init__(self) -> None:
        if self.day and not _FIRST_DAY <= self.day <= datetime.now(UTC).date():
            raise BadInput(f"--as-of {self.day} must lie between {_FIRST_DAY} and today")
        minor = re.fullmatch(r"3\.(\d\d?)", self.python or f"3.{OLDEST_PYTHON}")
        if not minor or int(minor[1]) < OLDEST_PYTHON:
            raise BadInput(f"--python must be a version such as 3.9, from 3.{OLDEST_PYTHON} on")
        if math.isnan(self.timeout + (self.run_for or 0)):
            raise BadInput("--for and --timeout take a number of seconds")
        if self.progress is not None:
            check_pattern(self.progress, "--progress")

    @property
    def day(self) -> date | None:
        return self.as_of.date() if self.as_of else None

    def checked_project(self) -> Path:
        if not self.project.is_dir():
            raise BadInput(f"{self.project} is not a folder: give the project's own")
        return self.project.resolve()

    def smoke(self, project: Path) -> Smoke:
        """The user's command, as a smoke that runs in a copy of the project."""
        words = checked_command([within_copy(word, project) for word in self.words], project)
        return Smoke(
            command=words,
            env={"PYTHONPATH": os.pathsep.join(import_roots(project))},
            timeout=max(self.timeout, (self.run_for or 0) + 60),
            run_for=self.run_for,
            progress=self.progress,
            network=self.network,
        )


def unattended(smoke: Smoke, recipe: Recipe, lock: Lock, name: str) -> Smoke:
    """The smoke under `name`, with what the lock's packages need to run alone."""
    variables = smoke.env | recipe.env
    for package in _UNATTENDED.keys() & lock.versions.keys():
        variables |= _UNATTENDED[package]
    command = [*recipe.prefix, *smoke.command]
    return replace(smoke, name=name, command=command, env=dict(sorted(variables.items())))
