import sys
from functools import partial
from pathlib import Path

import click

from rlharness.cli.display import Display
from rlharness.cli.options import matrix_option, platform_choice
from rlharness.knowledge.rulebook import load_matrix
from rlharness.locking import lockfiles
from rlharness.model.errors import BadInput, HarnessError, worst_exit_code
from rlharness.model.progress import Progress
from rlharness.model.stacks import Stack
from rlharness.model.targets import Target
from rlharness.registries.sources import Sources


@click.command("lock")
@click.argument("names", nargs=-1, metavar="[STACK]...")
@click.option("--check", is_flag=True, help="Change nothing; exit 1 if a lock is stale. Offline.")
@click.option("--online", is_flag=True, help="With --check, warn of files that are gone or yanked.")
@click.option("--upgrade", is_flag=True, help="Resolve afresh, ignoring the locked versions.")
@click.option(
    "--platform", "platforms", type=platform_choice, multiple=True, help="May be repeated."
)
@matrix_option
def command(
    names: tuple[str, ...],
    check: bool,
    online: bool,
    upgrade: bool,
    platforms: tuple[str, ...],
    matrix_path: Path | None,
) -> None:
    """Write a hashed lock for each stack and device into lockfiles/."""
    if check and upgrade:
        raise BadInput("give either --check or --upgrade")
    if online and not check:
        raise BadInput("--online goes with --check")
    matrix = load_matrix(matrix_path)
    codes = set()
    with Display() as display:
        for stack, target in lockfiles.in_locking_order(
            matrix, names, platforms, writing=not check
        ):
            label = f"lockfiles/{stack.lock_path(target).name}"
            progress = partial(display.update, label)
            try:
                if check:
                    outcome: str = lockfiles.state(stack, target)
                    codes.add(int(outcome != "current"))
                    outcome += _warnings(stack, target, progress) if online else ""
                else:
                    outcome = lockfiles.refresh(stack, target, upgrade=upgrade, progress=progress)
            except HarnessError as error:
                outcome = f"error: {error}"
                codes.add(error.exit_code)
            display.finish(label, f"{label}: {outcome}")
    if check and 1 in codes:
        click.echo("run `rlharness lock` to bring the locks up to date", err=True)
    sys.exit(worst_exit_code(codes))


def _warnings(stack: Stack, target: Target, progress: Progress) -> str:
    from rlharness.locking.withdrawn import withdrawn_files

    lock = lockfiles.stored_lock(stack, target)
    found = withdrawn_files(lock, Sources.of(stack, target.device), progress) if lock else []
    return "".join(f"\nwarning: {stack.lock_path(target).name}: {one}" for one in found)
