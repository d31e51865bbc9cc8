"""Keeping the files in lockfiles/ in step with the matrix."""

import hashlib
from collections.abc import Sequence
from typing import Literal

import msgspec
from msgspec.structs import replace

from rlharness.locking.file_options import with_other_hashes, without_met_options
from rlharness.locking.local_files import changed_files, require_own_name
from rlharness.matrix.model import Matrix
from rlharness.model.errors import BadInput, HarnessError
from rlharness.model.locks import Lock, render_lock
from rlharness.model.package_lists import local_project, package_name, packages_on
from rlharness.model.progress import Progress, silent
from rlharness.model.stacks import Packages, Stack
from rlharness.model.targets import CPU, DEFAULT_PLATFORM, PLATFORMS, Target
from rlharness.packages.local_projects import declarations
from rlharness.registries.sources import Sources
from rlharness.system.files import replace_file
from rlharness.system.host import needs_container, target_here
from rlharness.system.privacy import without_login
from rlharness.system.stored import read_lock

State = Literal["current", "missing", "stale"]


def locked_platforms(stack: Stack) -> list[str]:
    return [name for name in PLATFORMS if stack.lock_path(Target(name)).exists()]


def stored_lock(stack: Stack, target: Target) -> Lock | None:
    path = stack.lock_path(target)
    return read_lock(path) if path.exists() else None


def _starting_point(stack: Stack, target: Target) -> Stack | None:
    """The stack whose CPU versions are preferred: itself for a CUDA lock, or else its parent."""
    return stack if target.device == "cuda" else stack.parent


def _inputs(
    stack: Stack,
    target: Target,
    *,
    as_first_released: bool = False,
    unless_met_by: Lock | None = None,
) -> str:
    """A digest of what was asked for. Stored locks hold it, so it must never change its recipe."""
    # Hashes are compared with the lock's own, and a host's certificate changes no choice.
    packages = replace(packages_on(stack, target.device), hashes=[], trusted_hosts=[])
    if unless_met_by:
        packages = without_met_options(packages, unless_met_by)
    start = _starting_point(stack, target)
    start_lock = start and stored_lock(start, Target(target.platform))
    held = start_lock.versions if start_lock else None
    if as_first_released:
        packages, held = _with_plain_opencv(stack, _without_compiler(stack, packages), held)
    asked = {
        key: entries is True or sorted(map(_normalised, entries))
        for key, entries in msgspec.to_builtins(packages).items()
    }
    recipe: list[object] = [stack.python, stack.as_of, stack.glibc, asked, stack.patches, held]
    projects = filter(None, map(local_project, packages.requirements))
    recipe += [declarations(stack.folder / project.path) for project in projects]
    recipe += [stack.as_of_packages] if stack.as_of_packages else []
    recipe += ["locked"] if stack.locked else []
    return hashlib.sha256(msgspec.json.encode(recipe, order="sorted")).hexdigest()[:16]


def _bundled_ancestor(stack: Stack) -> Stack | None:
    parent = stack.parent
    while parent and parent.folder == stack.folder:
        parent = parent.parent
    return parent


def _without_compiler(stack: Stack, packages: Packages) -> Packages:
    """The bundled stack for CUDA 11 once had no ptxas. Users' locks that extend it hold."""
    parent, added = _bundled_ancestor(stack), "nvidia-cuda-nvcc-cu11"
    if parent is None or parent.cuda is None or stack.cuda != parent.cuda:
        return packages
    return replace(packages, requirements=[name for name in packages.requirements if name != added])


def _with_plain_opencv(
    stack: Stack, packages: Packages, held: dict[str, str] | None
) -> tuple[Packages, dict[str, str] | None]:
    """The bundled Dopamine stacks once had opencv-python. Users' locks that extend those hold."""
    parent = _bundled_ancestor(stack)
    if parent is None or "opencv-python" not in parent.packages.exclude:
        return packages, held
    added = [one for one in parent.packages.requirements if one.startswith("opencv-python")]
    earlier = replace(
        packages,
        requirements=[one for one in packages.requirements if one not in added],
        exclude=[name for name in packages.exclude if name != "opencv-python"],
    )
    return earlier, held and {name.removesuffix("-headless"): one for name, one in held.items()}


def _normalised(entry: str) -> str:
    if "/" in entry or local_project(entry):
        return without_login(entry)
    name = package_name(entry)
    return name + "".join(entry.strip()[len(name) :].lower().split())


def state(stack: Stack, target: Target) -> State:
    if (lock := stored_lock(stack, target)) is None:
        return "missing"
    digests = (
        _inputs(stack, target, as_first_released=old, unless_met_by=met_by)
        for met_by in (None, lock)
        for old in (False, True)
    )
    if lock.inputs not in digests or changed_files(lock, Sources.of(stack, target.device)):
        return "stale"
    return "stale" if with_other_hashes(lock, packages_on(stack, target.device)) else "current"


def write_lock(
    stack: Stack, target: Target, *, upgrade: bool = False, progress: Progress = silent
) -> Lock:
    """Resolve and store. Without `upgrade`, versions that are already locked hold if they can."""
    from rlharness.locking.cpu_builds import has_pypis_build
    from rlharness.locking.resolve import resolve

    old = stored_lock(stack, target)
    like = [old] if old and not upgrade else []
    if start := _starting_point(stack, target):
        on_cpu = Target(target.platform)
        if start.folder == stack.folder and state(start, on_cpu) != "current":
            write_lock(start, on_cpu, progress=progress)
        has_lock = start.lock_path(on_cpu).exists() or not start.is_bundled
        like.append(current_lock(start, on_cpu if has_lock else CPU, progress))
    elif target != CPU and not upgrade and (usual := stored_lock(stack, CPU)):
        packages = [package for package in usual.conda if package.python_package]
        like.insert(0, replace(usual, conda=packages))  # so that the platforms agree where they can
    _inputs(stack, target)  # it names a folder that is no project, more clearly than uv would
    is_settled = any(
        map(has_pypis_build, filter(None, [old, *like]))
    )  # other builds, other numbers
    lock = resolve(stack, target, like=like, cpu_builds=not is_settled, progress=progress)
    require_own_name(lock, Sources.of(stack, target.device))
    return store_lock(stack, target, lock)


def store_lock(stack: Stack, target: Target, lock: Lock) -> Lock:
    lock.inputs = _inputs(stack, target)
    replace_file(stack.lock_path(target), render_lock(lock))
    return lock


def refresh(stack: Stack, target: Target, *, upgrade: bool, progress: Progress) -> str:
    """Bring one lock up to date, and say what that changed."""
    if not upgrade and state(stack, target) == "current":
        return "current"
    old = stored_lock(stack, target)
    new = write_lock(stack, target, upgrade=upgrade, progress=progress).versions
    if old is None:
        return f"locked {len(new)} packages"
    moved = [
        f"{name} {old.versions.get(name, 'absent')} -> {new.get(name, 'absent')}"
        for name in sorted({*old.versions, *new})
        if old.versions.get(name) != new.get(name)
    ]
    return f"locked again; {', '.join(moved) or 'no package moved'}"


def in_locking_order(
    matrix: Matrix, names: Sequence[str], platforms: Sequence[str] = (), *, writing: bool
) -> list[tuple[Stack, Target]]:
    """The locks of the named stacks, or of all: parents before their children.

    With no `platforms`, a stack keeps those that it has locks for. A new one gets this machine's.
    """
    stacks = {s.id: s for s in map(matrix.stack, names)} if names else matrix.stacks
    if writing and (foreign := stacks.keys() - matrix.stacks.keys()):
        raise BadInput(f"{min(foreign)} is bundled: to change its lock, extend it in your matrix")
    ordered = sorted(stacks.values(), key=_ancestors)
    return [
        (stack, Target(platform, device))
        for stack in ordered
        for platform in dict.fromkeys(
            platforms or locked_platforms(stack) or [target_here().platform]
        )
        for device in stack.devices
        if device == "cpu"
        or platform == DEFAULT_PLATFORM
        or stack.lock_path(Target(platform, device)).exists()
    ]


def _ancestors(stack: Stack) -> int:
    return 1 + _ancestors(stack.parent) if stack.parent else 0


def require_not_stale(stack: Stack, target: Target) -> None:
    if state(stack, target) == "stale":
        changed = changed_files(
            read_lock(path := stack.lock_path(target)), Sources.of(stack, target.device)
        )
        why = f", since {changed[0].name} has changed" if changed else ""
        raise HarnessError(f"lockfiles/{path.name} is stale{why}: run `rlharness lock {stack.id}`")


def current_lock(stack: Stack, target: Target, progress: Progress = silent) -> Lock:
    """The stored lock, written now if there is none yet. A stale one is refused."""
    if target.device not in stack.devices:
        raise BadInput(f"{stack.id} has no CUDA variant: `rlharness list` shows which stacks do")
    require_not_stale(stack, target)
    if (
        stack.is_bundled
        and target.platform != DEFAULT_PLATFORM
        and not stack.lock_path(target).exists()
    ):
        raise needs_container(
            f"{stack.id} has no lock for {PLATFORMS[target.platform].title}", stack.id
        )
    return stored_lock(stack, target) or write_lock(stack, target, progress=progress)
