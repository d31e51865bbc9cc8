"""From the name that `env`, `export` and `pack` are given to the lock that it means."""

import shlex
from pathlib import Path

from rlharness.cells.plan import smokes_of
from rlharness.environments.drift import Baseline, differences, packages_in
from rlharness.environments.furnish import LOCK_FILE
from rlharness.locking.lockfiles import current_lock, stored_lock
from rlharness.locking.unlisted import names_project_lock, stack_or_lock
from rlharness.matrix.model import Matrix
from rlharness.model import names
from rlharness.model.errors import BadInput
from rlharness.model.locks import Lock
from rlharness.model.progress import Progress, silent
from rlharness.model.stacks import Stack
from rlharness.model.targets import DEFAULT_PLATFORM, Target
from rlharness.registries.sources import Sources
from rlharness.system.host import needs_container
from rlharness.system.stored import read_lock


def named_path(matrix: Matrix, name: str) -> Path | None:
    """The file or folder of this name, unless a stack, a smoke or an agent has the name too.

    A project's own lock counts as a stack.
    """
    if names.find(name, _names(matrix)) is None and (Path(name).exists() or name[:1] in "./~"):
        return None if names_project_lock(matrix, name) else Path(name)
    return None


def _names(matrix: Matrix) -> list[str]:
    agents = (smoke.agent for smoke in matrix.smokes.values() if smoke.agent)
    return list(dict.fromkeys([*matrix.known_stacks, *matrix.smokes, *agents]))


def named_lock(
    matrix: Matrix, name: str, target: Target, progress: Progress = silent
) -> tuple[Lock, Sources]:
    """The lock of a stack, of an agent's best stack, in a file, or in a folder that `env` made.

    A folder that is no longer what its lock installs is refused, since its changes would be lost.
    """
    if (path := named_path(matrix, name)) is None:
        stack = named_stack(matrix, name, target)
        return current_lock(stack, target, progress), Sources.of(stack, target.device)
    lock = read_lock(path / LOCK_FILE if path.is_dir() else path)
    sources = _sources_of(lock, matrix)
    if path.is_dir():
        _require_as_locked(path, lock, sources, progress)
    return lock, sources


def _sources_of(lock: Lock, matrix: Matrix) -> Sources:
    if own := matrix.stacks.get(lock.stack):  # only a matrix has the credentials
        sources = Sources.of(own, lock.device)
        if sources.gave(lock):
            return sources
    return Sources(matrix.folder if matrix.bundled else Path.cwd(), lock.find_links, lock.indexes)


def _require_as_locked(folder: Path, lock: Lock, sources: Sources, progress: Progress) -> None:
    progress("compare the folder with its lock")
    changes = [*map(str, differences(folder, lock))] or _other_builds(
        folder, lock, sources, progress
    )
    if changes:
        place = shlex.quote(str(folder))
        lines = [
            f"{folder} differs from its lock, and these differences would be lost:",
            *(f"  {change}" for change in changes),
            f"To keep them, run `rlharness freeze --python {place}`, and use the stack `frozen`.",
            f"To do without them, give {shlex.quote(str(folder / LOCK_FILE))} in place of {place}.",
        ]
        raise BadInput("\n".join(lines))


def _other_builds(folder: Path, lock: Lock, sources: Sources, progress: Progress) -> list[str]:
    """What the folder alone cannot show, such as that a project has changed since its install."""
    from rlharness.environments.cached import cached_environment
    from rlharness.packages.installed import read_installed

    installed, changes = read_installed([str(lock.site_packages(folder))]), []
    for project in (one for one in lock.projects if one.editable and one.name in installed):
        package = installed[project.name]
        if (
            not package.is_editable
            or package.folder != (sources.folder / f"{project.path}").resolve()
        ):
            changes.append(
                f"{project.name} is not installed from {project.path}, as the lock has it"
            )
    # A folder that an earlier release or an archive's script made does not record its builds.
    is_recorded = bool(Baseline.of(folder).builds)
    unsure = {x.name for x in lock.pypi if not x.editable and (x.path or not is_recorded)}
    if changes or not unsure:
        return changes
    with cached_environment(lock, sources, progress) as built:
        locked = {one.name: one.build for one in packages_in(built.prefix, lock)}
    return [
        f"{one.name} has other files than the lock would now install"
        for one in packages_in(folder, lock)
        if one.name in unsure and one.build != locked.get(one.name)
    ]


def named_stack(matrix: Matrix, name: str, target: Target) -> Stack:
    if found := names.find(name, matrix.known_stacks):
        return matrix.known_stacks[found]
    if names_project_lock(matrix, name):
        return stack_or_lock(matrix, name)
    wanted = names.choose(name, _names(matrix), "stack or agent")
    for stacks in (matrix.stacks, matrix.known_stacks):
        if working := _working(matrix, list(stacks.values()), wanted, target):
            return _best(matrix, working, target)
    if target.platform != DEFAULT_PLATFORM:
        stack = named_stack(matrix, name, Target(device=target.device))
        raise needs_container(f"no stack runs {wanted} on {target.platform}", stack.id)
    raise BadInput(f"no stack is known to run {wanted} on {target.device}")


def _working(matrix: Matrix, stacks: list[Stack], wanted: str, target: Target) -> dict[str, str]:
    """The stacks with none of its smokes known-bad, and for each the first of those smokes."""
    working = {}
    for stack in stacks:
        smokes = smokes_of(matrix, stack, target.device)
        its = [smoke.name for smoke in smokes if wanted in (smoke.name, smoke.agent)]
        is_locked = stack.lock_path(target).exists() or not stack.is_bundled
        if its and is_locked and not stack.expect.keys() & its:
            working[stack.id] = its[0]
    return working


def _best(matrix: Matrix, working: dict[str, str], target: Target) -> Stack:
    """The default stack if it will do, and else the newest, as the report orders them."""
    from rlharness.reports.versions import order_stacks

    stacks = matrix.known_stacks
    for default in (matrix.default_stack, matrix.bundled and matrix.bundled.default_stack):
        if default and default in working:
            return stacks[default]
    locks = {name: stored_lock(stacks[name], target) for name in working}
    versions = {name: {"python": x.python, **x.versions} if x else {} for name, x in locks.items()}
    order = order_stacks(next(iter(working.values())).partition("/")[0], versions)
    return stacks[max(working, key=lambda x: (order.ages[x], not stacks[x].expect, order.key(x)))]
