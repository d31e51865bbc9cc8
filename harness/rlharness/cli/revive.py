import shlex
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import msgspec

from rlharness.cli.display import Display, was_exposed
from rlharness.cli.options import PATH, SECONDS, device_option, json_option
from rlharness.commands.revive.run import Request, Revival, revive
from rlharness.commands.revive.search import Listener
from rlharness.commands.revive.text import account
from rlharness.logs.lines import printable_line
from rlharness.model.stacks import Smoke
from rlharness.search.recipe import Attempt

_DATE = click.DateTime(["%Y-%m-%d"])


@dataclass
class PrintingListener(Listener):
    """Prints each attempt to standard error as it ends."""

    display: Display

    def progress(self, status: str) -> None:
        self.display.update("revive", status)

    def revival_began(self, project: Path, command: list[str], attempts: int) -> None:
        self.display.finish(
            "revive",
            f"This runs the code of {project}, and of the packages that it installs, with your "
            f"rights: `{shlex.join(command)}`, up to {attempts} times, each in a fresh copy.",
        )

    def attempt_ended(self, number: int, attempt: Attempt) -> None:
        label = f"attempt {number}" if number else "no environment"
        error = printable_line((attempt.error or "no failure")[:300])
        versions = f"Python {attempt.recipe.python}, as of {attempt.recipe.as_of}"
        versions += ", from the last search" * attempt.is_resumed
        self.display.finish("revive", f"{label} ({versions}): {error}")
        if attempt.result and was_exposed(Smoke(), attempt.result) and number == 1:
            self.display.finish("revive", "warning: the command ran with the network in reach")


@click.command("revive")
@click.argument("project", type=PATH)
@click.argument("words", nargs=-1, metavar="-- COMMAND...")
@click.option("--as-of", type=_DATE, metavar="DATE", help="Default: from git, or from the pins.")
@click.option("--python", metavar="VERSION", help="The one to begin with. Default: of that time.")
@click.option("--from", "files", type=PATH, multiple=True, metavar="FILE", help="Read only these.")
@click.option("--with", "extra", multiple=True, metavar="REQUIREMENT", help="Install this too.")
@click.option("--for", "run_for", type=SECONDS, metavar="SECONDS", help="Stop a long training.")
@click.option(
    "--progress",
    metavar="REGEX|TABLE",
    help="A number that must keep rising: one (group), or a log.",
)
@click.option("--timeout", type=SECONDS, default=600, metavar="SECONDS", help="Default: 600.")
@click.option("--attempts", type=click.IntRange(1, 100), default=12, help="Default: 12.")
@click.option("--network", is_flag=True, help="Let the command reach the network.")
@click.option("--out", type=PATH, metavar="DIR", help="Default: <project>-revived.")
@device_option
@json_option
def command(as_json: bool, **asked: Any) -> None:
    """Find a lock in which an old project's command works. This runs the project's code."""
    from rlharness.system.output import write_output

    def record(revival: Revival, records: Path) -> None:
        write_output(records / "account.txt", account(revival))

    with Display() as display:
        revival = revive(Request(**asked), PrintingListener(display), record)
    click.echo(msgspec.json.encode(revival) if as_json else account(revival).rstrip())
    sys.exit(0 if revival.revived else 1)
