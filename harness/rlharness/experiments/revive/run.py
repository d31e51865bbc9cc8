"""A whole revival, as the command line does it."""

import os
import shlex
import shutil
import tempfile
from functools import partial
from pathlib import Path

import click
import msgspec

from rlharness.cli.display import Display, was_exposed
from rlharness.experiments.probe import Prober
from rlharness.experiments.revive import outcome, workspace
from rlharness.experiments.revive.recipe import SMOKE
from rlharness.experiments.revive.registry import Registry
from rlharness.experiments.revive.request import Request
from rlharness.experiments.revive.search import Attempt, Ending, Search
from rlharness.experiments.revive.starts import Project, starts
from rlharness.model.errors import BadInput
from rlharness.model.locks import Lock
from rlharness.model.stacks import Smoke
from rlharness.packages.imports import reach
from rlharness.packages.project.find import read_project
from rlharness.registries.uv import Sources
from rlharness.system.files import replace_file
from rlharness.system.privacy import without_credentials

# With no network and no display these would wait, or fail, whatever their versions.
_UNATTENDED = {
    "wandb": {"WANDB_MODE": "dryrun"},  # the one spelling of "offline" that all releases take
    "matplotlib": {"MPLBACKEND": "Agg"},
    "pygame": {"SDL_VIDEODRIVER": "dummy"},
}


def revive(request: Request) -> outcome.Revival:
    folder = request.checked_project()
    out = workspace.output_folder(folder, request.out)
    smoke = request.smoke(folder)
    workspace.require_small(folder)
    click.echo(
        f"This runs the code of {folder}, and of the packages that it installs, with your rights: "
        f"`{shlex.join(smoke.command)}`, up to {request.attempts} times, each in a fresh copy.",
        err=True,
    )
    project = _read(folder, request, smoke)
    shutil.rmtree(records := out / workspace.RECORDS, ignore_errors=True)
    records.mkdir(parents=True)
    with Display() as display, tempfile.TemporaryDirectory(prefix="rlh-") as scratch:
        progress = partial(display.update, "revive")
        links = project.sources
        registry = Registry(Sources(folder, links.find_links, links.indexes), progress)
        with Prober(records, Path(scratch, folder.name), progress) as prober:
            smoke_for, report = partial(_smoke_for, smoke), partial(_report, display)
            search = Search(project, registry, prober, smoke_for, request.attempts, report)
            ending = search.run(starts(project, registry, request.day, request.python))
        revival, last = _describe(ending, search, records), ending.attempt
        if last.lock and last.error is None:
            paths = outcome.write_working_copy(
                folder, last.stack, last.lock, smoke_for(last.lock), out, progress
            )
            revival.matrix, revival.lock, revival.environment = map(str, paths)
    shutil.rmtree(records / "lockfiles", ignore_errors=True)
    replace_file(records / "account.txt", outcome.account(revival))
    return revival


def _read(folder: Path, request: Request, smoke: Smoke) -> Project:
    chosen = [path if path.exists() else folder / path for path in request.files]
    declared = read_project(folder, [path.resolve() for path in chosen])
    for text in request.extra:
        declared.add(text, "--with")
    for link in declared.find_links:
        if "://" not in link and not Path(link).exists():
            raise BadInput(f"the project's --find-links names {link}, which does not exist")
    return Project(folder, declared, reach(folder, smoke.command))


def _smoke_for(smoke: Smoke, lock: Lock) -> Smoke:
    variables = dict(smoke.env)
    for package in _UNATTENDED.keys() & lock.versions.keys():
        variables |= _UNATTENDED[package]
    return msgspec.structs.replace(smoke, name=SMOKE, env=dict(sorted(variables.items())))


def _report(display: Display, number: int, attempt: Attempt) -> None:
    label = f"attempt {number}" if number else "no environment"
    gist = "".join(filter(str.isprintable, (attempt.error or "no failure")[:300]))
    recipe, result = attempt.recipe, attempt.result
    display.finish("revive", f"{label} (Python {recipe.python}, as of {recipe.as_of}): {gist}")
    if result and was_exposed(Smoke(), result) and number == 1:
        display.finish("revive", "warning: the command ran with the network in reach")


def _describe(ending: Ending, search: Search, records: Path) -> outcome.Revival:
    last, project = ending.attempt, search.project
    files = [os.path.relpath(path, project.folder) for path in project.declared.files]
    choices = [f"read {', '.join(files) or 'the imports, as no file lists the dependencies'}"]
    choices += [
        f"passed over {', '.join(entries)}: {reason}"
        for reason, entries in project.declared.passed_over.items()
    ]
    choices += last.recipe.notes
    if last.lock:
        mended = [package.pin for package in last.lock.pypi if package.mended]
        choices += [f"mended the invalid metadata of {pin}" for pin in mended]
    return outcome.Revival(
        revived=ending.verdict == "revived",
        verdict=ending.verdict,
        why=ending.why,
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
