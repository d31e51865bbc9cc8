import shlex
from functools import partial
from pathlib import Path

import click

from rlharness.cli.display import Display
from rlharness.cli.options import PATH, device_option, matrix_option
from rlharness.matrix.read import load_matrix
from rlharness.model.targets import Device
from rlharness.packages.requirements import check_requirement


@click.command("env")
@click.argument("name", metavar="STACK")
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--with", "extra", multiple=True, metavar="REQUIREMENT", help="May be repeated.")
@device_option
@matrix_option
def command(
    name: str, folder: Path, extra: tuple[str, ...], device: Device, matrix_path: Path | None
) -> None:
    """Build a stack in DIR, to activate and work in."""
    from rlharness.environments.extend import create_stack_environment

    stack = load_matrix(matrix_path).stack(name)
    for requirement in extra:
        check_requirement(requirement, "--with")
    with Display() as display:
        lock = create_stack_environment(
            stack, device, folder, list(extra), partial(display.update, stack.id)
        )
    for patch in lock.patches:
        click.echo(f"patched {patch.file}: {patch.reason}")
    click.echo(f"{stack.id} is ready: source {shlex.quote(str(folder / 'bin' / 'activate'))}")
