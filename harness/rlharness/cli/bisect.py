import sys
from pathlib import Path
from typing import Any

import click

from rlharness.cli.options import (
    PATH,
    deterministic_option,
    device_option,
    json_option,
    matrix_option,
    seed_option,
)


@click.command("bisect")
@click.argument("package", metavar="PACKAGE|all")
@click.argument("command", nargs=-1, metavar="[-- COMMAND...]")
@click.option("--good", required=True, metavar="VERSION|DAY|STACK", help="Where it works.")
@click.option(
    "--bad", required=True, metavar="VERSION|DAY|STACK", help="Where it fails: newer or older."
)
@click.option("--stack", metavar="ID", help="The stack whose other packages are held still.")
@click.option("--requirements", type=PATH, metavar="FILE", help="In place of a stack.")
@click.option("--smoke", metavar="NAME", help="A smoke or an agent, in place of a command.")
@click.option("--python-version", metavar="3.X", help="Default: one that both ends run on.")
@click.option("--as-of", metavar="DAY", help="Take the other packages as of this day.")
@device_option
@click.option("--rule", metavar="ID", help="The failure to look for. Default: the bad end's.")
@click.option("--any-failure", is_flag=True, help="Count every failure as bad.")
@click.option("--metric", metavar="REGEX", help="Finds the command's number, in one (group).")
@click.option("--same", is_flag=True, help="Bad is a number other than the good end's.")
@click.option(
    "--tolerance", type=click.FloatRange(0), metavar="X", help="What --same lets a metric move by."
)
@click.option("--at-least", type=float, metavar="X", help="Bad is a score below X, over seeds.")
@click.option("--at-most", type=float, metavar="X", help="Bad is a score above X, over seeds.")
@click.option(
    "--seeds",
    type=click.IntRange(1, 10_000),
    metavar="MAX",
    help="The most seeds to run for one candidate. Default: 300, or 20 for a probe of a bound.",
)
@seed_option(default=0)
@deterministic_option
@click.option(
    "--runs",
    type=click.IntRange(1, 100),
    metavar="N",
    help="The fewest runs on each side of the boundary. Default: as many as make it 99% sure.",
)
@click.option("--timeout", type=click.IntRange(1, 10**9), metavar="SECONDS", help="For one run.")
@click.option("--network", is_flag=True, help="Let the command reach the network.")
@click.option("--restart", is_flag=True, help="Do not resume an interrupted search.")
@click.option("--out", type=PATH, metavar="DIR", help="Default: reports/local/bisect/PACKAGE.")
@json_option
@matrix_option
def command(as_json: bool, matrix_path: Path | None, **asked: Any) -> None:
    """Find the release that broke a smoke or a command, fixed it, or changed its numbers.

    With `all` in place of a package, --good and --bad are two days or two stacks.
    """
    import msgspec

    from rlharness.cli.bisect_text import PrintingListener, as_text
    from rlharness.cli.display import Display
    from rlharness.experiments.bisect.plan import Request
    from rlharness.experiments.bisect.run import bisect
    from rlharness.matrix.read import load_matrix

    with Display() as display:
        answer = bisect(Request(**asked), load_matrix(matrix_path), PrintingListener(display))
    click.echo(msgspec.json.encode(answer) if as_json else as_text(answer))
    sys.exit(1 if answer.problem else 0)
