from pathlib import Path

import click

from rlharness.commands.init.starter import write_starter


@click.command("init")
@click.option("--github", is_flag=True, help="Also write a workflow for GitHub Actions.")
def command(github: bool) -> None:
    """Write a matrix.toml and a noxfile.py for the project in this folder."""
    files = write_starter(Path())
    if github:
        from rlharness.commands.init.workflow import write_workflow

        files |= write_workflow(Path())
    for name, written in files.items():
        click.echo(f"wrote {name}" if written else f"kept {name}, which exists")
    click.echo(
        "check the command in matrix.toml, then run: rlharness lock && rlharness smoke --all"
    )
