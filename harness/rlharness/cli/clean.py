import sys

import click

from rlharness.environments.clean import clean
from rlharness.system.cache import cache_folder


@click.command("clean")
@click.option("--dry-run", is_flag=True, help="Only show what the cache holds.")
@click.option("--keep-downloads", is_flag=True, help="Free the environments alone.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
def command(dry_run: bool, keep_downloads: bool, yes: bool) -> None:
    """Show and free the cache. What is in use stays."""
    if not (dry_run or yes) and sys.stdin.isatty() and sys.stdout.isatty():
        _clean(dry_run=True, keep_downloads=keep_downloads)
        if not click.confirm("Free it?"):
            return
    _clean(dry_run=dry_run, keep_downloads=keep_downloads)


def _clean(*, dry_run: bool, keep_downloads: bool) -> None:
    freed, done = 0, "would be freed" if dry_run else "freed"
    for entry in clean(dry_run=dry_run, keep_downloads=keep_downloads):
        freed += 0 if entry.in_use else entry.size
        fate = "in use, kept" if entry.in_use else done
        click.echo(f"{entry.size / 1e6:8,.0f} MB  {entry.label}: {fate}")
    click.echo(f"{freed / 1e6:8,.0f} MB  {done} in {cache_folder()}")
