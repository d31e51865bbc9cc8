import sys
from functools import partial
from pathlib import Path

import click

from rlharness.cli.display import Display
from rlharness.cli.options import matrix_option
from rlharness.locking import lockfiles
from rlharness.matrix.read import load_matrix
from rlharness.model.errors import BadInput, HarnessError


@click.command("lock")
@click.argument("names", nargs=-1, metavar="[STACK]...")
@click.option("--check", is_flag=True, help="Change nothing; exit 1 if a lock is stale. Offline.")
@click.option("--upgrade", is_flag=True, help="Resolve afresh, ignoring the locked versions.")
@matrix_option
def command(names: tuple[str, ...], check: bool, upgrade: bool, matrix_path: Path | None) -> None:
    """Write a hashed lock for each stack and device into lockfiles/."""
    if check and upgrade:
        raise BadInput("give either --check or --upgrade")
    matrix = load_matrix(matrix_path)
    codes = set()
    with Display() as display:
        for stack, target in lockfiles.in_locking_order(matrix, names, writing=not check):
            label = f"lockfiles/{stack.lock_path(target).name}"
            try:
                if check:
                    outcome: str = lockfiles.state(stack, target)
                    codes.add(int(outcome != "current"))
                else:
                    progress = partial(display.update, label)
                    outcome = lockfiles.refresh(stack, target, upgrade=upgrade, progress=progress)
            except HarnessError as error:
                outcome = f"error: {error}"
                codes.add(error.exit_code)
            display.finish(label, f"{label}: {outcome}")
    if check and 1 in codes:
        click.echo("run `rlharness lock` to bring the locks up to date", err=True)
    sys.exit(next((code for code in (2, 1, 3) if code in codes), 0))
