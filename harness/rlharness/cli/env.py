import shlex
from functools import partial
from pathlib import Path

import click

from rlharness.cells.examples import write_examples
from rlharness.cells.plan import smokes_of
from rlharness.cli.choose import named_lock, named_path, named_stack
from rlharness.cli.display import Display
from rlharness.cli.options import PATH, device_option, matrix_option, offline_option
from rlharness.environments.extend import requirements_after, update_environment, with_packages
from rlharness.environments.furnish import LOCK_FILE
from rlharness.environments.standalone import create_environment, create_from_cache, require_empty
from rlharness.locking.lockfiles import current_lock
from rlharness.matrix.model import Matrix
from rlharness.matrix.read import load_matrix
from rlharness.model import names
from rlharness.model.errors import BadInput
from rlharness.model.locks import Lock
from rlharness.model.progress import Progress
from rlharness.model.stacks import Smoke
from rlharness.model.targets import Device
from rlharness.packages.requirements import check_requirement
from rlharness.registries.uv import Sources
from rlharness.system.host import target_here
from rlharness.system.stored import read_lock


@click.command("env")
@click.argument("name", metavar="STACK|AGENT|FILE")
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--with", "extra", multiple=True, metavar="REQUIREMENT", help="May be repeated.")
@click.option("--without", multiple=True, metavar="NAME", help="Remove what --with added to DIR.")
@click.option("--copy", is_flag=True, help="Share no file with the cache.")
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
    with Display() as display:
        progress = partial(display.update, name)
        if path := named_path(matrix, name):
            if extra or without:
                raise BadInput(f"{path} is restored as it is: --with and --without need a stack")
            lock = _restore(matrix, path, folder, copy, progress)
        else:
            stack = named_stack(matrix, name, target)
            old = _made_earlier(folder, stack.id, device)
            wanted = requirements_after(old.added if old else [], extra, without)
            lock = current_lock(stack, target, progress)
            lock, sources = with_packages(stack, lock, wanted, [old] if old else [], progress)
            if old:
                added, removed = update_environment(folder, old, lock, sources, progress)
                lines = [*(f"added {x.pin}" for x in added), *(f"removed {x.pin}" for x in removed)]
                click.echo("\n".join(lines) or "no package changed")
            else:
                _create(matrix, lock, sources, folder, copy, progress)
    for patch in lock.patches:
        click.echo(f"patched {patch.file}: {patch.reason}")
    smokes = sorted(_working_smokes(matrix, lock), key=lambda x: not names.find(name, [x.name]))
    for agent, line in write_examples(smokes, matrix.folder, folder / "examples").items():
        click.echo(f"example of {agent}: cd {shlex.quote(str(folder / 'examples'))} && {line}")
    click.echo(f"{lock.stack} is ready: source {shlex.quote(str(folder / 'bin' / 'activate'))}")


def _restore(matrix: Matrix, path: Path, folder: Path, copy: bool, progress: Progress) -> Lock:
    if path.is_dir() or path.suffix.lower() == ".toml":
        lock, sources = named_lock(matrix, f"{path.absolute()}", target_here())
        _create(matrix, lock, sources, folder, copy, progress)
        return lock
    from rlharness.environments.archive.pack import unpack

    progress("restore the archive")
    return unpack(path, folder)


def _made_earlier(folder: Path, stack_id: str, device: Device) -> Lock | None:
    """The lock of the environment in the folder. Any other folder must be empty."""
    if not ((folder / LOCK_FILE).is_file() and (folder / "bin/python").exists()):
        require_empty(folder)
        return None
    old = read_lock(folder / LOCK_FILE)
    if (old.stack, old.device) != (stack_id, device):
        raise BadInput(f"{folder} holds {old.stack} for {old.device}: choose another folder")
    if not (old.inputs or old.added):  # an earlier release did not record its --with
        raise BadInput(
            f"{folder} does not say which packages were added to it: choose a new folder"
        )
    return old


def _create(
    matrix: Matrix, lock: Lock, sources: Sources, folder: Path, copy: bool, progress: Progress
) -> None:
    if copy:
        create_environment(lock, sources, folder, progress)
        return
    modules = (module for smoke in _working_smokes(matrix, lock) for module in smoke.imports)
    create_from_cache(lock, sources, folder, list(dict.fromkeys(modules)), progress)


def _working_smokes(matrix: Matrix, lock: Lock) -> list[Smoke]:
    if (stack := matrix.known_stacks.get(lock.stack)) is None:
        return []
    return [x for x in smokes_of(matrix, stack, lock.device) if x.name not in stack.expect]
