import sys
from pathlib import Path
from typing import Any

import click
import msgspec

from rlharness.cli.options import PATH, SECONDS, device_option, json_option

_DATE = click.DateTime(["%Y-%m-%d"])


@click.command("revive")
@click.argument("project", type=PATH)
@click.argument("words", nargs=-1, metavar="-- COMMAND...")
@click.option("--as-of", type=_DATE, metavar="DATE", help="Default: from git, or from the pins.")
@click.option("--python", metavar="VERSION", help="The one to begin with. Default: of that time.")
@click.option("--from", "files", type=PATH, multiple=True, metavar="FILE", help="Read only these.")
@click.option("--with", "extra", multiple=True, metavar="REQUIREMENT", help="Install this too.")
@click.option("--for", "run_for", type=SECONDS, metavar="SECONDS", help="Stop a long training.")
@click.option("--progress", metavar="REGEX", help="Its (group) is a number that must keep rising.")
@click.option("--timeout", type=SECONDS, default=600, metavar="SECONDS", help="Default: 600.")
@click.option("--attempts", type=click.IntRange(1, 100), default=12, help="Default: 12.")
@click.option("--network", is_flag=True, help="Let the command reach the network.")
@click.option("--out", type=PATH, metavar="DIR", help="Default: <project>-revived.")
@device_option
@json_option
def command(as_json: bool, **asked: Any) -> None:
    """Find a lock in which an old project's command works. This runs the project's code."""
    from rlharness.cli.display import Display
    from rlharness.cli.revive_text import PrintingListener, account
    from rlharness.experiments.revive.outcome import Revival
    from rlharness.experiments.revive.request import Request
    from rlharness.experiments.revive.run import revive
    from rlharness.system.output import write_output

    def record(revival: Revival, records: Path) -> None:
        write_output(records / "account.txt", account(revival))

    with Display() as display:
        revival = revive(Request(**asked), PrintingListener(display), record)
    click.echo(msgspec.json.encode(revival) if as_json else account(revival).rstrip())
    sys.exit(0 if revival.revived else 1)
