"""Keeping the files in lockfiles/ in step with the matrix."""

import hashlib
from collections.abc import Sequence
from typing import Literal

import msgspec

from rlharness.errors import BadInput, HarnessError
from rlharness.files import replace_file
from rlharness.matrix.inherit import packages_on
from rlharness.matrix.model import Device, Matrix, Stack
from rlharness.matrix.requirements import package_name
from rlharness.privacy import without_login
from rlharness.progress import Progress, silent
from rlharness.stacks.local_files import changed_files
from rlharness.stacks.lockfile import Lock, read_lock, render_lock
from rlharness.stacks.uv import Sources

State = Literal["current", "missing", "stale"]


def stored_lock(stack: Stack, device: Device) -> Lock | None:
    path = stack.lock_path(device)
    return read_lock(path) if path.exists() else None


def _starting_point(stack: Stack, device: Device) -> Stack | None:
    """Whose CPU lock this lock keeps to: its own stack's for CUDA, or else its parent's."""
    return stack if device == "cuda" else stack.parent


def _inputs(stack: Stack, device: Device) -> str:
    """A digest of what was asked for. Stored locks hold it, so it must never change its recipe."""
    packages = packages_on(stack, device)
    start = _starting_point(stack, device)
    start_lock = start and stored_lock(start, "cpu")
    asked = {
        key: sorted(map(_spelling_aside, entries))
        for key, entries in msgspec.to_builtins(packages).items()
    }
    held = start_lock and start_lock.versions
    recipe = [stack.python, stack.as_of, stack.glibc, asked, stack.patches, held]
    return hashlib.sha256(msgspec.json.encode(recipe, order="sorted")).hexdigest()[:16]


def _spelling_aside(entry: str) -> str:
    if "/" in entry:
        return without_login(entry)
    name = package_name(entry)
    return name + "".join(entry.strip()[len(name) :].lower().split())


def state(stack: Stack, device: Device) -> State:
    if (lock := stored_lock(stack, device)) is None:
        return "missing"
    is_same = lock.inputs == _inputs(stack, device)
    return "current" if is_same and not changed_files(lock, Sources.of(stack, device)) else "stale"


def write_lock(
    stack: Stack, device: Device, *, upgrade: bool = False, progress: Progress = silent
) -> Lock:
    """Resolve and store. Without `upgrade`, versions that are already locked hold if they can."""
    from rlharness.stacks.resolve import resolve

    like = [] if upgrade or (old := stored_lock(stack, device)) is None else [old]
    if start := _starting_point(stack, device):
        if start.folder == stack.folder and state(start, "cpu") != "current":
            write_lock(start, "cpu", progress=progress)
        like.append(current_lock(start, "cpu", progress))
    return store_lock(stack, device, resolve(stack, device, like=like, progress=progress))


def store_lock(stack: Stack, device: Device, lock: Lock) -> Lock:
    lock.inputs = _inputs(stack, device)
    replace_file(stack.lock_path(device), render_lock(lock))
    return lock


def refresh(stack: Stack, device: Device, *, upgrade: bool, progress: Progress) -> str:
    """Bring one lock up to date, and say what that changed."""
    if not upgrade and state(stack, device) == "current":
        return "current"
    old = stored_lock(stack, device)
    new = write_lock(stack, device, upgrade=upgrade, progress=progress).versions
    if old is None:
        return f"locked {len(new)} packages"
    moved = [
        f"{name} {old.versions.get(name, 'absent')} -> {new.get(name, 'absent')}"
        for name in sorted({*old.versions, *new})
        if old.versions.get(name) != new.get(name)
    ]
    return f"locked again; {', '.join(moved) or 'no package moved'}"


def in_locking_order(
    matrix: Matrix, names: Sequence[str], *, writing: bool
) -> list[tuple[Stack, Device]]:
    """The locks of the named stacks, or of all: parents before their children."""
    stacks = {s.id: s for s in map(matrix.stack, names)} if names else matrix.stacks
    if writing and (foreign := stacks.keys() - matrix.stacks.keys()):
        raise BadInput(f"{min(foreign)} is bundled: to change its lock, extend it in your matrix")
    ordered = sorted(stacks.values(), key=_ancestors)
    return [(stack, device) for stack in ordered for device in stack.devices]


def _ancestors(stack: Stack) -> int:
    return 1 + _ancestors(stack.parent) if stack.parent else 0


def require_not_stale(stack: Stack, device: Device) -> None:
    if state(stack, device) == "stale":
        changed = changed_files(
            read_lock(path := stack.lock_path(device)), Sources.of(stack, device)
        )
        why = f", since {changed[0].name} has changed" if changed else ""
        raise HarnessError(f"lockfiles/{path.name} is stale{why}: run `rlharness lock {stack.id}`")


def current_lock(stack: Stack, device: Device, progress: Progress = silent) -> Lock:
    """The stored lock, written now if there is none yet. A stale one is refused."""
    if device not in stack.devices:
        raise BadInput(f"{stack.id} has no CUDA variant: `rlharness list` shows which stacks do")
    require_not_stale(stack, device)
    return stored_lock(stack, device) or write_lock(stack, device, progress=progress)
