"""A whole revival, from the request to the working copy."""

import math
import os
import re
import shlex
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Literal

from msgspec import Struct

from rlharness.commands.revive import gin_files, workspace
from rlharness.commands.revive.project import Project, initial_recipes
from rlharness.commands.revive.search import SMOKE, Listener, Search
from rlharness.environments.furnish import activate_with
from rlharness.knowledge.rules import load_rules
from rlharness.locking.sharing import moved
from rlharness.matrix.entries import source_option
from rlharness.model.changes import SilentChange
from rlharness.model.errors import BadInput
from rlharness.model.locks import render_lock
from rlharness.model.results import Finding
from rlharness.model.stacks import Counter, Smoke
from rlharness.model.targets import Device
from rlharness.packages.project.code import OLDEST_PYTHON, command_code
from rlharness.packages.project.find import read_project, versions_in_readme
from rlharness.packages.project.folder import RECORDS, import_roots, require_small
from rlharness.packages.registry import Registry
from rlharness.packages.requirements import applies
from rlharness.registries.sources import Sources
from rlharness.search.best_first import Conclusion
from rlharness.search.delivery import FolderExecutor, checked_command, delivering, write_matrix
from rlharness.search.engine import Engine
from rlharness.search.journal import FailedRuns
from rlharness.search.recipe import Attempt
from rlharness.system.gpus import usable_gpus
from rlharness.system.output import remove_output, write_output
from rlharness.system.privacy import without_credentials

_FIRST_DAY = date(2015, 1, 1)
_JOURNAL, _FURTHEST = "journal.jsonl", "furthest.toml"
Verdict = Literal["revived", "ran, unproven", "own bug", "gave up"]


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
        self._counter()

    def _counter(self) -> str | Counter | None:
        return (
            None if self.progress is None else source_option(self.progress, Counter, "--progress")
        )

    @property
    def day(self) -> date | None:
        return self.as_of.date() if self.as_of else None

    def checked_project(self) -> Path:
        if not self.project.is_dir():
            raise BadInput(f"{self.project} is not a folder: give the project's own")
        return self.project.resolve()

    def smoke(self, project: Path) -> Smoke:
        """The user's command, as a smoke that runs in a copy of the project."""
        words = checked_command(
            [workspace.within_copy(word, project) for word in self.words], project
        )
        return Smoke(
            command=words,
            env={"PYTHONPATH": os.pathsep.join(import_roots(project))},
            timeout=max(self.timeout, (self.run_for or 0) + 60),
            run_for=self.run_for,
            progress=self._counter(),
            network=self.network,
        )


class MovedPin(Struct):
    package: str
    asked: str
    locked: str | None  # None if it was left out


class Run(Struct):
    python: str
    as_of: date | None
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
    as_of: date | None
    lock: str | None = None
    furthest_lock: str | None = None  # if no attempt worked
    environment: str | None = None
    matrix: str | None = None
    command: str | None = None  # for a shell in the output folder, with the variables that it had
    choices: list[str]
    moved: list[MovedPin]
    crosses: list[SilentChange] = []  # measured changes since the project's own versions
    error: str | None
    findings: list[Finding]
    log: str | None
    runs: list[Run]


def revive(
    request: Request, listener: Listener, record: Callable[[Revival, Path], None]
) -> Revival:
    """Search for a lock in which the command works.

    `record` gets the state after each attempt, and the folder to keep it in: a kill may follow.
    """
    folder = request.checked_project()
    out = workspace.output_folder(folder, request.out)
    smoke = request.smoke(folder)
    require_small(folder)
    if request.device == "cuda":
        usable_gpus(None, {})
    listener.revival_began(folder, smoke.command, request.attempts)
    project = _read(folder, request, smoke)
    records = out / RECORDS
    links, progress, environment = project.sources, listener.progress, out / ".venv"
    registry = Registry(Sources.named_in(links, folder), progress)
    executor, copies = FolderExecutor(environment), workspace.Copies(folder, out)
    with (
        delivering(executor, RECORDS, resumes=True),
        ExitStack() as unless_it_works,
        tempfile.TemporaryDirectory(prefix="rlh-") as scratch,
    ):
        unless_it_works.callback(copies.remove_copy)
        copies.remove_copy()
        copy = Path(scratch, folder.name)
        journal = FailedRuns(records / _JOURNAL)
        engine = Engine(records, copy, executor, journal, rules=load_rules(), progress=progress)
        engine.reads_releases = True
        search = Search(project, registry, engine, smoke, listener, copies)
        search.on_attempt = lambda: record(
            _describe("gave up", "the search was interrupted", search.furthest, search, records),
            records,
        )
        recipes = initial_recipes(project, registry, request.day, request.python, request.device)
        conclusion = search.run(recipes, request.attempts)
        verdict, why, last = _verdict(conclusion, search, request)
        revival = _describe(verdict, why, last, search, records)
        if last.lock and last.error is None:
            revival.crosses = search.crossed(last.lock)
            smoke = search.unattended(last.recipe, last.lock, SMOKE)
            if not last.recipe.installs_project:  # or else the copy holds what was built in it
                copies.fill(out)
            paths = write_matrix(folder, search.stack(last.recipe), last.lock, [smoke], environment)
            revival.matrix, revival.lock, revival.environment = map(str, (*paths, environment))
            activate_with(environment, last.lock, smoke.env)
            variables = [f"{name}={shlex.quote(value)}" for name, value in smoke.env.items()]
            revival.command = " ".join([*variables, shlex.join(smoke.command)])
            _remove_earlier_searches(records, revival)
            unless_it_works.pop_all()
            executor.hand_over()
        else:
            copies.clear()
            if conclusion.ending != "budget spent" and last.result:
                # The user may now put right what stopped it, in a way that we cannot see.
                journal.forget(records / (last.result.log or ""))
        record(revival, records)
    return revival


def _remove_earlier_searches(records: Path, revival: Revival) -> None:
    logs = set(records.glob("logs/*.log")) - {Path(run.log) for run in revival.runs}
    for path in (*logs, records / _JOURNAL):
        remove_output(path)


def _keep_lock(attempt: Attempt, search: Search, path: Path) -> str | None:
    """The lock of a run that failed, from which `rlharness env` builds its environment."""
    if not (attempt.lock and attempt.is_run and attempt.error):
        remove_output(path)
        return None
    stack, project = search.stack(attempt.recipe), search.project.folder
    write_output(path, render_lock(moved(stack, attempt.lock, project, project)[1]))
    return str(path)


def _read(folder: Path, request: Request, smoke: Smoke) -> Project:
    chosen = [path if path.exists() else folder / path for path in request.files]
    declared = read_project(folder, [path.resolve() for path in chosen])
    for text in request.extra:
        declared.add(text, "--with")
    for link in declared.find_links:
        if "://" not in link and "${" not in link and not Path(link).exists():
            raise BadInput(f"the project's --find-links names {link}, which does not exist")
    advised = [] if chosen else versions_in_readme(folder)
    return Project(folder, declared, command_code(folder, smoke.command), advised)


def _verdict(
    conclusion: Conclusion[Attempt], search: Search, request: Request
) -> tuple[Verdict, str, Attempt]:
    """With its reason, and the attempt to describe."""
    ending, last = conclusion.ending, conclusion.attempt
    if ending in ("nothing left", "hopeless") and (
        lack := gin_files.lacking(search.furthest.cause, search.project.folder)
    ):
        return "gave up", f"{lack} No versions that were tried have it either.", search.furthest
    if ending == "nothing left":
        return "gave up", "nothing is left to try", search.furthest
    if ending == "budget spent":
        why = f"the budget of {request.attempts} attempts is spent: --attempts raises it"
        return "gave up", why, search.furthest
    if ending != "works":
        return "own bug" if ending == "own bug" else "gave up", conclusion.why, last
    assert last.result
    if last.result.proof == "ran":
        why = "it did not fail, but nothing shows that it trains: give --progress"
        return "ran, unproven", why, last
    rose = f"the number that --progress finds rose to {last.result.updates}"
    return "revived", rose if request.progress else "the command exited with 0", last


def _describe(verdict: Verdict, why: str, last: Attempt, search: Search, records: Path) -> Revival:
    project = search.project
    files = [os.path.relpath(path, project.folder) for path in project.declared.files]
    choices = [f"read {', '.join(files) or 'the imports, as no file lists the dependencies'}"]
    choices += [
        f"passed over {', '.join(entries)}: {reason}"
        for reason, entries in project.declared.skipped.items()
    ]
    choices += last.recipe.notes
    if last.lock:
        repaired = [package.pin for package in last.lock.pypi if package.mended]
        choices += [f"repaired the invalid metadata of {pin}" for pin in repaired]
    return Revival(
        revived=verdict == "revived",
        verdict=verdict,
        why=why,
        attempts=len(search.runs),
        python=last.recipe.python,
        as_of=last.recipe.as_of,
        furthest_lock=_keep_lock(last, search, records / _FURTHEST),
        choices=list(map(without_credentials, choices)),
        moved=_moved_pins(project, last),
        error=last.error,
        findings=last.findings,
        log=str(records / (last.result.log or "")) if last.result else None,
        runs=[
            Run(x.recipe.python, x.recipe.as_of, x.error, str(records / x.result.log))
            for x in search.runs
            if x.result and x.result.log
        ],
    )


def _moved_pins(project: Project, attempt: Attempt) -> list[MovedPin]:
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
