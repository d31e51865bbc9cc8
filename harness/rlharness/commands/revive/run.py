"""A whole revival, from the request to the working copy."""

import os
import shlex
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from rlharness.commands.revive import outcome, workspace
from rlharness.commands.revive.project import Project, initial_recipes
from rlharness.commands.revive.recipe import SMOKE
from rlharness.commands.revive.request import Request, unattended
from rlharness.commands.revive.search import Conclusion, Listener, Search
from rlharness.knowledge.rules import load_rules
from rlharness.model.errors import BadInput
from rlharness.model.stacks import Smoke
from rlharness.packages.project.code import command_code
from rlharness.packages.project.find import read_project
from rlharness.packages.project.folder import RECORDS, require_small
from rlharness.packages.project.readme import versions_in_readme
from rlharness.packages.registry import Registry
from rlharness.registries.uv import Sources
from rlharness.search.delivery import FolderExecutor, delivering, write_matrix
from rlharness.search.engine import Engine
from rlharness.system.gpus import usable_gpus
from rlharness.system.privacy import without_credentials

_CUT_SHORT = "the search was interrupted"


def revive(
    request: Request, listener: Listener, record: Callable[[outcome.Revival, Path], None]
) -> outcome.Revival:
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
        delivering(executor, RECORDS),
        ExitStack() as unless_it_works,
        tempfile.TemporaryDirectory(prefix="rlh-") as scratch,
    ):
        unless_it_works.callback(copies.remove_copy)
        copies.remove_copy()
        copy = Path(scratch, folder.name)
        engine = Engine(
            records, copy, executor, rules=load_rules(), reads_releases=True, progress=progress
        )
        search = Search(project, registry, engine, smoke, request.attempts, listener, copies)
        search.on_attempt = lambda: record(
            _describe(search.give_up(_CUT_SHORT), search, records), records
        )
        recipes = initial_recipes(project, registry, request.day, request.python, request.device)
        conclusion = search.run(recipes)
        revival, last = _describe(conclusion, search, records), conclusion.attempt
        if last.lock and last.error is None:
            smoke = unattended(smoke, last.recipe, last.lock, SMOKE)
            if last.recipe.installs is None:  # or else the copy holds what was built in it
                copies.fill(out)
            paths = write_matrix(folder, last.stack, last.lock, [smoke], environment)
            revival.matrix, revival.lock, revival.environment = map(str, (*paths, environment))
            variables = [f"{name}={shlex.quote(value)}" for name, value in smoke.env.items()]
            revival.command = " ".join([*variables, shlex.join(smoke.command)])
            unless_it_works.pop_all()
            executor.hand_over()
        else:
            copies.clear()
        record(revival, records)
    return revival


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


def _describe(conclusion: Conclusion, search: Search, records: Path) -> outcome.Revival:
    last, project = conclusion.attempt, search.project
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
    return outcome.Revival(
        revived=conclusion.verdict == "revived",
        verdict=conclusion.verdict,
        why=conclusion.why,
        attempts=len(search.runs),
        python=last.recipe.python,
        as_of=last.recipe.as_of,
        choices=list(map(without_credentials, choices)),
        moved=outcome.moved_pins(project, last),
        error=last.error,
        findings=last.result.findings if last.result else [],
        log=str(records / (last.result.log or "")) if last.result else None,
        runs=[
            outcome.Run(x.recipe.python, x.recipe.as_of, x.error, str(records / x.result.log))
            for x in search.runs
            if x.result and x.result.log
        ],
    )
