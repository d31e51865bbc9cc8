import sys
from functools import partial
from pathlib import Path

import click

from rlharness.cells.plan import stacks_of
from rlharness.cli.display import Display
from rlharness.cli.options import device_option, matrix_option
from rlharness.environments.cached import cached_environment
from rlharness.environments.clean import keep_environment
from rlharness.knowledge.rulebook import load_matrix
from rlharness.locking.lockfiles import current_lock
from rlharness.model.errors import HarnessError, worst_exit_code
from rlharness.model.targets import Device
from rlharness.registries.sources import Sources
from rlharness.system.cache import cache_folder
from rlharness.system.host import target_here


@click.command("download")
@click.argument("names", nargs=-1, metavar="[AGENT|SMOKE]...")
@click.option("--stack", "stacks", multiple=True, metavar="ID", help="May be repeated.")
@click.option("--all", "all_stacks", is_flag=True, help="Every stack that has the device.")
@device_option
@matrix_option
def command(
    names: tuple[str, ...],
    stacks: tuple[str, ...],
    all_stacks: bool,
    device: Device,
    matrix_path: Path | None,
) -> None:
    """Fill the cache, so that `--offline` works later. What it fetches stays until `clean`."""
    chosen = stacks_of(load_matrix(matrix_path), names, stacks, all_stacks, device)
    codes = set()
    with Display() as display:
        for stack in chosen:
            progress = partial(display.update, label := f"{stack.id} {device}")
            try:
                lock = current_lock(stack, target_here(device), progress)
                keep_environment(lock, stack.folder)
                with cached_environment(lock, Sources.of(stack, device), progress):
                    outcome = f"ready in {cache_folder()}"
            except HarnessError as error:
                outcome = f"error: {error}"
                codes.add(error.exit_code)
            display.finish(label, f"{label}: {outcome}")
    sys.exit(worst_exit_code(codes))
