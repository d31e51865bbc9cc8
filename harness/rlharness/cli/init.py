from pathlib import Path

import click

from rlharness.matrix.starter import write_starter


@click.command("init")
def command() -> None:
    """Write a matrix.toml and a noxfile.py for the project in this folder."""
    for name, written in write_starter(Path()).items():
        click.echo(f"wrote {name}" if written else f"kept {name}, which exists")
    click.echo(
        "check the command in matrix.toml, then run: rlharness lock && rlharness smoke --all"
    )
