import shlex
from pathlib import Path

import click

from rlharness.cli.choose import named_lock
from rlharness.cli.options import device_option, matrix_option, platform_choice
from rlharness.environments.export import FORMATS, export
from rlharness.knowledge.rulebook import load_matrix
from rlharness.model.targets import Device, Target
from rlharness.system.host import target_here


@click.command("export")
@click.argument("name", metavar="STACK|DIR")
@click.option("--format", "form", required=True, type=click.Choice(FORMATS, case_sensitive=False))
@click.option("--platform", type=platform_choice, help="Default: this machine's.")
@device_option
@matrix_option
def command(
    name: str, form: str, platform: str | None, device: Device, matrix_path: Path | None
) -> None:
    """Print a stack's lock for pip, uv or conda, and say what that format cannot carry."""
    target = Target(platform or target_here().platform, device)
    lock, sources = named_lock(load_matrix(matrix_path), name, target)
    exported = export(lock, sources, form)
    click.echo(exported.text, nl=False)
    for gap in exported.missing:
        click.echo(f"missing from this file: {gap}", err=True)
    if exported.missing:
        click.echo(f"`rlharness env {shlex.quote(name)} DIR` builds the whole stack", err=True)
