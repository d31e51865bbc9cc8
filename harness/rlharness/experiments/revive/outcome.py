"""What a revival leaves behind: a working copy with its matrix, and an account."""

from datetime import date
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from rlharness.environments.standalone import create_environment
from rlharness.experiments.revive.search import Attempt, Verdict
from rlharness.experiments.revive.starts import Project, applies
from rlharness.experiments.revive.workspace import copy_project
from rlharness.locking.lockfiles import store_lock
from rlharness.matrix.read import FORMAT, load_matrix
from rlharness.model.locks import Lock
from rlharness.model.progress import Progress
from rlharness.model.results import Finding
from rlharness.model.stacks import Smoke, Stack
from rlharness.model.targets import CPU
from rlharness.model.toml import toml_value
from rlharness.registries.uv import Sources
from rlharness.system.files import replace_file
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
    """Where it is not revived, this describes the furthest attempt."""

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
    choices: list[str]
    moved: list[MovedPin]
    error: str | None
    findings: list[Finding]
    log: str | None
    runs: list[Run]


def moved_pins(project: Project, attempt: Attempt) -> list[MovedPin]:
    if attempt.lock is None:
        return []
    versions, python = attempt.lock.versions, attempt.recipe.python
    asked = {one.name: one for one in project.declared.requirements if applies(one, python)}
    return [
        MovedPin(name, without_credentials(one.url or str(one.specifier)), versions.get(name))
        for name, one in asked.items()
        if name not in versions or not one.specifier.contains(versions[name], prereleases=True)
    ]


def write_working_copy(
    project: Path, stack: Stack, lock: Lock, smoke: Smoke, out: Path, progress: Progress
) -> tuple[Path, Path, Path]:
    """The paths of the matrix, the lock and the environment."""
    copy_project(project, out)
    links = [_relative(link, project) for link in stack.packages.find_links]
    packages = msgspec.to_builtins(msgspec.structs.replace(stack.packages, find_links=links))
    entry = msgspec.to_builtins(msgspec.structs.replace(smoke, name=""))
    lines = [f"format = {FORMAT}", "", f"[smokes.{smoke.name}]", *_table(entry), ""]
    lines += [f'[stacks."{stack.id}"]', f'python = "{stack.python}"', f"as-of = {stack.as_of}"]
    lines += _table(packages | {"smokes": stack.smokes})
    replace_file(matrix := out / "matrix.toml", "\n".join(lines) + "\n")
    written = load_matrix(matrix).stacks[stack.id]
    sources = Sources.of(written, "cpu")
    lock = msgspec.structs.replace(lock, find_links=list(map(sources.public, links)))
    store_lock(written, CPU, lock)
    create_environment(lock, sources, out / ".venv", progress)
    return matrix, written.lock_path("cpu"), out / ".venv"


def _relative(link: str, project: Path) -> str:
    if "://" in link:
        return link
    path = Path(link).resolve()
    return str(path.relative_to(project) if path.is_relative_to(project) else path)


def _table(table: dict[str, Any]) -> list[str]:
    lines = []
    for key, value in table.items():
        line = f"{key} = {toml_value(value)}"
        is_long = isinstance(value, list) and len(line) > 100
        lines += [f"{key} = [", *(f"  {toml_value(x)}," for x in value), "]"] if is_long else [line]
    return lines


def account(revival: Revival) -> str:
    count = f"{revival.attempts} attempt{'s' * (revival.attempts != 1)}"
    verdict = "the project's own bug" if revival.verdict == "own bug" else revival.verdict
    lines = [f"{verdict}, after {count}: {revival.why}", ""]
    heading = "The furthest attempt" if revival.error else "The stack"
    lines.append(f"{heading}: Python {revival.python}, PyPI as of {revival.as_of}")
    lines += [f"  - {choice}" for choice in revival.choices]
    if revival.moved:
        lines += ["", "Requirements of the project that were not kept:"]
        lines += [f"  - {x.package} {x.asked} -> {x.locked or 'left out'}" for x in revival.moved]
    lines.append("")
    if revival.error:
        lines.append(f"What stopped it: {revival.error}")
        lines += [f"doctor: {finding.explanation}" for finding in revival.findings[:1]]
    places = {"log": revival.log, "matrix": revival.matrix, "lock": revival.lock}
    places["activate"] = revival.environment and f"{revival.environment}/bin/activate"
    lines += [f"{label}: {path}" for label, path in places.items() if path]
    return "\n".join("".join(c if c.isprintable() else " " for c in line) for line in lines) + "\n"
