"""The result of a revival: the JSON that `revive` prints, and the project's working copy."""

from datetime import date

from msgspec import Struct

from rlharness.commands.revive.project import Project, applies
from rlharness.commands.revive.search import Attempt, Verdict
from rlharness.model.results import Finding
from rlharness.system.privacy import without_credentials


class MovedPin(Struct):
    package: str
    asked: str
    locked: str | None  # None if it was left out


class Run(Struct):
    python: str
    as_of: date
    error: str | None
    log: str


class Revival(Struct, kw_only=True):
    """If the project was not revived, this describes the furthest attempt."""

    format: int = 1
    revived: bool
    verdict: Verdict
    why: str
    attempts: int
    python: str
    as_of: date
    lock: str | None = None
    environment: str | None = None
    matrix: str | None = None
    command: str | None = None  # for a shell in the output folder, with the variables that it had
    choices: list[str]
    moved: list[MovedPin]
    error: str | None
    findings: list[Finding]
    log: str | None
    runs: list[Run]


def moved_pins(project: Project, attempt: Attempt) -> list[MovedPin]:
    """The project's requirements that the attempt's lock does not meet."""
    if attempt.lock is None:
        return []
    versions, python = attempt.lock.versions, attempt.recipe.python
    constraints = [one for one in project.declared.constraints if one.name in versions]
    listed = (*constraints, *project.declared.requirements)
    asked = {one.name: one for one in listed if applies(one, python)}
    return [
        MovedPin(name, without_credentials(one.url or str(one.specifier)), versions.get(name))
        for name, one in asked.items()
        if name not in versions or not one.specifier.contains(versions[name], prereleases=True)
    ]
