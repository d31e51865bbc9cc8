import sys
from pathlib import Path

import click

from rlharness.cli.options import load_atlas, matrix_option, request_options
from rlharness.commands.solve.text import clash_text, constraints_text
from rlharness.knowledge.atlas.clash import Clash
from rlharness.knowledge.atlas.constraints import constraints_for
from rlharness.packages.asked import asked_packages


@click.command("constraints")
@request_options("The Python that pip will run on. Default: the one that runs rlharness.")
@matrix_option
def command(
    requirements: tuple[str, ...],
    files: tuple[Path, ...],
    python: str | None,
    matrix_path: Path | None,
) -> None:
    """Print a file for `pip install -c` that keeps pip to what the atlas allows."""
    asked, own = asked_packages(requirements, files), f"3.{sys.version_info.minor}"
    found = constraints_for(load_atlas(matrix_path), asked, python, own)
    if isinstance(found, Clash):
        click.echo(clash_text(found), err=True)
        sys.exit(1)
    for warning in found.warnings:
        click.echo(f"warning: {warning}", err=True)
    click.echo(constraints_text(found))
