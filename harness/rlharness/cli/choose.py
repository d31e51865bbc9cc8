"""From the name that `env`, `export` and `pack` are given to the lock that it means."""

from pathlib import Path

from rlharness.cells.plan import smokes_of
from rlharness.environments.furnish import LOCK_FILE
from rlharness.locking.lockfiles import current_lock, stored_lock
from rlharness.matrix.model import Matrix
from rlharness.model import names
from rlharness.model.errors import BadInput
from rlharness.model.locks import Lock
from rlharness.model.progress import Progress, silent
from rlharness.model.stacks import Stack
from rlharness.model.targets import DEFAULT_PLATFORM, Target
from rlharness.registries.uv import Sources
from rlharness.system.host import needs_container
from rlharness.system.stored import read_lock


def named_path(matrix: Matrix, name: str) -> Path | None:
    """The file or folder of this name, unless a stack, a smoke or an agent has the name too."""
    if names.find(name, _names(matrix)) is None and (Path(name).exists() or name[:1] in "./~"):
        return Path(name)
    return None


def _names(matrix: Matrix) -> list[str]:
    agents = (smoke.agent for smoke in matrix.smokes.values() if smoke.agent)
    return list(dict.fromkeys([*matrix.known_stacks, *matrix.smokes, *agents]))


def named_lock(
    matrix: Matrix, name: str, target: Target, progress: Progress = silent
) -> tuple[Lock, Sources]:
    """The lock of a stack, of an agent's best stack, in a file, or in a folder that `env` made."""
    if (path := named_path(matrix, name)) is None:
        stack = named_stack(matrix, name, target)
        return current_lock(stack, target, progress), Sources.of(stack, target.device)
    lock = read_lock(path / LOCK_FILE if path.is_dir() else path)
    if own := matrix.stacks.get(lock.stack):  # only a matrix has the credentials
        sources = Sources.of(own, lock.device)
        places = [*map(sources.public, [*sources.find_links, *sources.indexes])]
        if places and places == [*lock.find_links, *lock.indexes]:
            return lock, sources
    return lock, Sources(
        matrix.folder if matrix.bundled else Path.cwd(), lock.find_links, lock.indexes
    )


def named_stack(matrix: Matrix, name: str, target: Target) -> Stack:
    if found := names.find(name, matrix.known_stacks):
        return matrix.known_stacks[found]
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
