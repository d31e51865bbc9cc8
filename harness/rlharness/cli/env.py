import shlex
import sys
from functools import partial
from pathlib import Path

import click

from rlharness.cells.examples import implemented_elsewhere, write_examples
from rlharness.cells.plan import smokes_of
from rlharness.cli.choose import named_lock, named_path, named_stack
from rlharness.cli.display import Display
from rlharness.cli.options import PATH, device_option, matrix_option, offline_option
from rlharness.environments.furnish import LOCK_FILE
from rlharness.environments.refresh import (
    Refreshed,
    holding,
    refresh_environment,
)
from rlharness.environments.standalone import (
    create_from_cache,
    require_empty,
    requirements_after,
    with_packages,
)
from rlharness.knowledge.rulebook import load_matrix
from rlharness.locking.lockfiles import current_lock
from rlharness.matrix.model import Matrix
from rlharness.model import names
from rlharness.model.errors import BadInput
from rlharness.model.locks import Lock
from rlharness.model.stacks import Smoke
from rlharness.model.targets import Device
from rlharness.packages.requirements import check_requirement
from rlharness.registries.sources import Sources
from rlharness.system.host import target_here


@click.command("env")
@click.argument("name", metavar="STACK|AGENT|FILE")
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--with", "extra", multiple=True, metavar="REQUIREMENT", help="May be repeated.")
@click.option("--without", multiple=True, metavar="NAME", help="Remove what --with added to DIR.")
@click.option("--copy", is_flag=True, help="Make plain copies, and no reflinks.")
@device_option
@offline_option
@matrix_option
def command(
    name: str,
    folder: Path,
    extra: tuple[str, ...],
    without: tuple[str, ...],
    copy: bool,
    device: Device,
    matrix_path: Path | None,
) -> None:
    """Build a stack in DIR to work in, or restore an archive or a lock there."""
    matrix, target = load_matrix(matrix_path), target_here(device)
    for requirement in extra:
        check_requirement(requirement, "--with", folders=True)
    path = named_path(matrix, name)
    if path and (extra or without):
        raise BadInput(f"{path} is restored as it is: --with and --without need a stack")
    with Display() as display, holding(folder) as old:
        progress = partial(display.update, name)
        if path and not (path.is_dir() or path.suffix.lower() == ".toml"):
            from rlharness.environments.archive.pack import unpack

            progress("restore the archive")
            lock, refreshed = unpack(path, folder), Refreshed([], [])
        else:
            if path:
                lock, sources = _stored_lock(matrix, path, folder, old)
            else:
                stack = named_stack(matrix, name, target)
                _require_same_stack(folder, old, stack.id, device)
                wanted = requirements_after(old.added if old else [], extra, without)
                lock = current_lock(stack, target, progress)
                lock, sources = with_packages(stack, lock, wanted, [old] if old else [], progress)
            if old:
                refreshed = refresh_environment(folder, old, lock, sources, progress)
            else:
                imports = dict.fromkeys(
                    x for one in _working_smokes(matrix, lock) for x in one.imports
                )
                create_from_cache(lock, sources, folder, [*imports], progress, reflinks=not copy)
                refreshed = Refreshed([], [])
    _require_locked_packages(folder, lock, refreshed)
    if old:
        lines = [*refreshed.done, *(f"kept: {one}" for one in refreshed.left)]
        click.echo("\n".join(lines) or "no package changed")
    for patch in lock.patches:
        click.echo(f"patched {patch.file}: {patch.reason}")
    _offer_examples(matrix, lock, name, folder)
    if any(one.kind == "edited" for one in refreshed.left):
        click.echo("To undo an edit, delete that file and run this again.")
    state = (
        "can be used, and differs from its lock by what was kept" if refreshed.left else "is ready"
    )
    click.echo(f"{lock.stack} {state}: source {shlex.quote(str(folder / 'bin' / 'activate'))}")


def _offer_examples(matrix: Matrix, lock: Lock, name: str, folder: Path) -> None:
    smokes = sorted(_working_smokes(matrix, lock), key=lambda x: not names.find(name, [x.name]))
    for line in write_examples(smokes, matrix.folder, folder / "examples"):
        click.echo(line)
    if others := implemented_elsewhere(matrix, name, smokes):
        click.echo(f"For {name} on another framework, give env one of these: {', '.join(others)}")


def _stored_lock(
    matrix: Matrix, path: Path, folder: Path, old: Lock | None
) -> tuple[Lock, Sources]:
    """A folder that exists may be given its own lock, or itself, to be checked and repaired."""
    is_itself = old and path.resolve() == folder.resolve()
    place = folder / LOCK_FILE if is_itself else path
    lock, sources = named_lock(matrix, f"{place.absolute()}", target_here())
    if old and old.content_digest != lock.content_digest:
        raise BadInput(f"{folder} holds another lock than {path}: choose another folder")
    return lock, sources


def _require_same_stack(folder: Path, old: Lock | None, stack_id: str, device: Device) -> None:
    if old is None:
        require_empty(folder)
    elif (old.stack, old.device) != (stack_id, device):
        raise BadInput(f"{folder} holds {old.stack} for {old.device}: choose another folder")
    elif not (old.inputs or old.added):  # an earlier release did not record its --with
        raise BadInput(
            f"{folder} does not say which packages were added to it: choose a new folder"
        )


def _require_locked_packages(folder: Path, lock: Lock, refreshed: Refreshed) -> None:
    """What pip put in a locked package's place may be the user's work, so it is only named."""
    if not (wrong := [x for x in refreshed.left if x.kind not in ("added", "edited", "stray")]):
        return
    names, place = " ".join(dict.fromkeys(x.package for x in wrong)), shlex.quote(str(folder))
    lines = [
        f"{folder} is not ready, since it no longer holds {lock.stack}:",
        *(f"  {one}" for one in wrong),
        f"To go back to the lock, run `{place}/bin/pip uninstall {names}`, and then this again.",
        f"To lock the folder as it is now, run `rlharness freeze --python {place}`.",
        *refreshed.done,
    ]
    click.echo("\n".join(lines))
    sys.exit(1)


def _working_smokes(matrix: Matrix, lock: Lock) -> list[Smoke]:
    if (stack := matrix.known_stacks.get(lock.stack)) is None:
        return []
    return [x for x in smokes_of(matrix, stack, lock.device) if x.name not in stack.expect]
