from pathlib import Path

import click

from rlharness.cli.options import device_option, matrix_option
from rlharness.environments.export import FORMATS, export
from rlharness.locking.lockfiles import current_lock
from rlharness.matrix.read import load_matrix
from rlharness.model.targets import Device, Target
from rlharness.registries.uv import Sources


@click.command("export")
@click.argument("name", metavar="STACK")
@click.option("--format", "form", required=True, type=click.Choice(FORMATS, case_sensitive=False))
@device_option
@matrix_option
def command(name: str, form: str, device: Device, matrix_path: Path | None) -> None:
    """Print a stack's lock for pip, uv or conda, and say what that format cannot carry."""
    stack = load_matrix(matrix_path).stack(name)
    exported = export(current_lock(stack, Target(device=device)), Sources.of(stack, device), form)
    click.echo(exported.text, nl=False)
    for gap in exported.missing:
        click.echo(f"missing from this file: {gap}", err=True)
    if exported.missing:
        click.echo(f"`rlharness env {stack.id} DIR` builds the whole stack", err=True)
