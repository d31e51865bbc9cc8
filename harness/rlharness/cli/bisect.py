import math
import sys
from pathlib import Path
from typing import Any

import click

from rlharness.cli.display import Display
from rlharness.cli.options import (
    PATH,
    deterministic_option,
    device_option,
    json_option,
    matrix_option,
    seed_option,
)
from rlharness.commands.bisect.answer import (
    SKIPPED_BECAUSE,
    Answer,
    Step,
    changes,
)
from rlharness.commands.bisect.bisection import Listener
from rlharness.commands.bisect.plan import ALL, Plan
from rlharness.commands.bisect.text import (
    as_text,
    candidates_of,
    listed_changes,
    some_of,
)
from rlharness.logs.lines import printable_line

_COLOURS = {"good": "green", "bad": "red"}


class PrintingListener(Listener):
    """Prints each step to standard error as it ends."""

    def __init__(self, display: Display) -> None:
        self._display, self._label, self._prefix = display, "bisect", ""
        self._held: dict[str, str] = {}
        self._package, self._good = ALL, ""

    def progress(self, status: str) -> None:
        self._display.update(self._label, status)

    def search_began(self, answer: Answer, plan: Plan) -> None:
        self._package, self._good = answer.package, answer.good
        if answer.package != ALL:
            self._prefix = f"{answer.package} "
            self._held = plan.lock.versions if plan.lock else {}
        halvings = math.ceil(math.log2(answer.candidates))
        usual = 9 if plan.hunt in ("failure", "same") else 4
        probes = halvings + max(2 * plan.limits.least, usual)
        size = f" on Python {answer.python}: about {probes} probes, or more if runs disagree"
        self._display.finish(
            self._label,
            f"{candidates_of(answer)}{'' if plan.bad else size}. Logs and locks go to {plan.work}",
        )

    def step_began(self, candidate: str) -> None:
        self._label = self._prefix + candidate

    def step_ended(self, step: Step) -> None:
        word = step.verdict if step.verdict in _COLOURS else "skipped"
        remarks = [
            SKIPPED_BECAUSE.get(step.verdict),
            step.run and f"run {step.run + 1}",
            step.resumed and "from before the interruption",
            step.same_as and f"the same packages as {step.same_as}",
            *step.notes,
        ]
        said = "; ".join(remark for remark in remarks if isinstance(remark, str))
        lines = [self._prefix + step.candidate + (f" ({said})" if said else "")]
        if step.changes and not step.run:
            lines.append(f"{self._good} with the changes to {some_of(step.changes)}")
        lines += [step.detail[:400]] if step.detail and not step.same_as else []
        if self._prefix and step.verdict == "good":
            self._held = self._held or step.packages
        if self._held and step.packages and not (step.run or step.variables):
            moved = [c for c in changes(self._held, step.packages) if c.package != self._package]
            lines += [f"other packages that differ: {listed_changes(moved)}"] if moved else []
        head = click.style(f"{word:8}", fg=_COLOURS.get(word, "yellow"), bold=True)
        self._display.finish(self._label, head + f"\n{'':8}".join(map(printable_line, lines)))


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
@click.option(
    "--metric",
    metavar="REGEX|TABLE",
    help="The command's number: one (group), or a log as in the matrix.",
)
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

    from rlharness.commands.bisect.plan import Request
    from rlharness.commands.bisect.run import bisect
    from rlharness.knowledge.rulebook import load_matrix

    with Display() as display:
        answer = bisect(Request(**asked), load_matrix(matrix_path), PrintingListener(display))
    click.echo(msgspec.json.encode(answer) if as_json else as_text(answer))
    sys.exit(1 if answer.problem else 0)
