import math
import re
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from rlharness.cli.display import Display, describe
from rlharness.cli.options import (
    PATH,
    deterministic_option,
    device_option,
    jobs_option,
    json_option,
    matrix_option,
    offline_option,
    placement_options,
    seed_option,
)
from rlharness.commands.compare import page as comparison_page
from rlharness.commands.compare import text as comparison_text
from rlharness.commands.compare.answer import Comparisons
from rlharness.commands.compare.procedure import AskedMargin
from rlharness.commands.compare.run import RUNS_FILE, Comparer
from rlharness.commands.compare.sides import (
    RecordedSide,
    Side,
    left_out,
    read_sides,
    second_side,
    smokes_to_compare,
)
from rlharness.execution.executors import open_executor
from rlharness.knowledge.base import Knowledge
from rlharness.knowledge.rulebook import load_matrix
from rlharness.logs.numbers import read_number
from rlharness.model.targets import Device, Placement
from rlharness.scores.decision import ERROR_RATE, MOST_SEEDS, USUAL_SEEDS
from rlharness.system.output import DEFAULT_OUT, claim_output, write_output

if TYPE_CHECKING:
    from rlharness.commands.compare.upgrade import Upgrade

JSON_FILE = "comparison.json"


def _margin(_: click.Context, __: click.Parameter, text: str | None) -> AskedMargin | None:
    if text is None:
        return None
    size, is_share = read_number(text.strip().removesuffix("%")), text.strip().endswith("%")
    if size is None or not 0 < size < math.inf:
        raise click.BadParameter("give a number over zero, such as 2.5, or a share, such as 5%")
    return AskedMargin(size / 100 if is_share else size, is_share)


def _variables(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    found = [re.fullmatch(r"([A-Za-z_]\w*)=(.*)", text, re.DOTALL) for text in texts]
    if not all(found):
        raise click.BadParameter("give NAME=VALUE")
    return {one[1]: one[2] for one in found if one}


def _upgrade(side: Side, changes: tuple[str, ...]) -> "Upgrade":
    from rlharness.commands.compare.upgrade import read_changes, upgraded

    with Display() as display:
        upgrade = upgraded(side, read_changes(changes), partial(display.update, "--with"))
        moved = ", ".join(map(str, upgrade.moved)) or "nothing, as B has that already"
        display.finish("--with", " ".join([f"--with moves {moved}.", *upgrade.notes]))
    return upgrade


@click.command("compare")
@click.argument("a")
@click.argument("words", nargs=-1, metavar="[B] [AGENT|SMOKE]...")
@click.option(
    "--with",
    "changes",
    multiple=True,
    metavar="REQUIREMENT",
    help="Move this package in B, which may then be left out to mean A. May be repeated.",
)
@click.option(
    "--seeds",
    type=click.IntRange(1, MOST_SEEDS),
    metavar="MAX",
    help=f"The most seeds to run on each side. Default: {USUAL_SEEDS}, or all that are recorded.",
)
@seed_option(default=0)
@click.option(
    "--margin", callback=_margin, metavar="X|X%", help="A difference that does not matter to you."
)
@click.option(
    "--env-a", multiple=True, callback=_variables, metavar="NAME=VALUE", help="A variable for A."
)
@click.option(
    "--env-b", multiple=True, callback=_variables, metavar="NAME=VALUE", help="A variable for B."
)
@click.option("--strict", is_flag=True, help="Exit 1 unless identical, close or equivalent.")
@device_option
@deterministic_option
@jobs_option
@click.option("--out", type=PATH, default=DEFAULT_OUT / "compare", metavar="DIR", show_default=True)
@offline_option
@json_option
@matrix_option
@placement_options
def command(
    where: Placement,
    a: str,
    words: tuple[str, ...],
    changes: tuple[str, ...],
    seeds: int | None,
    seed: int,
    margin: AskedMargin | None,
    env_a: dict[str, str],
    env_b: dict[str, str],
    strict: bool,
    device: Device,
    deterministic: bool,
    jobs: int | None,
    out: Path,
    as_json: bool,
    matrix_path: Path | None,
) -> None:
    """Run the same seeds on two sides, and say whether the numbers stayed the same.

    A side is a stack, a project's lock, the path of an environment, or a folder of results that
    `smoke` wrote. Add :cuda or :cpu to a side to choose its device. The exit code is 1 if B is
    worse than A or has stopped passing, and 3 if a side gave no number to compare.
    """
    if not (words or changes):
        raise click.UsageError("Give B, or the change to try, as in --with gymnasium==1.1.1.")
    matrix = load_matrix(matrix_path)
    b, names = second_side(matrix, a, words) if changes else (words[0], words[1:])
    sides = read_sides(matrix, (a, b), device, (env_a, env_b), is_deterministic=deterministic)
    smokes = smokes_to_compare(matrix, sides, names)
    upgrade = _upgrade(sides[1], changes) if changes else None
    sides = sides[0], upgrade.side if upgrade else sides[1]
    found = Comparisons(a=a, b=sides[1].name, comparisons=[])
    found.left_out = [] if names else left_out(sides, smokes)
    with open_executor(where, jobs) as executor, Display() as display:
        comparer = Comparer(
            sides={"a": sides[0], "b": sides[1]},
            first_seed=seed,
            most_seeds=seeds,
            error_rate=ERROR_RATE / len(smokes),
            margin=margin,
            out=out,
            executor=executor,
            knowledge=Knowledge(project=matrix_path.parent if matrix_path else Path.cwd()),
            watch=display.update,
            finish=lambda label, run, folder: display.finish(label, describe(label, run, folder)),
        )
        prepared = list(map(comparer.prepare, smokes))
        files = (JSON_FILE, comparison_page.FILE, f"a/{RUNS_FILE}", f"b/{RUNS_FILE}")
        with claim_output(out, files):
            found.comparisons = [compare() for compare in prepared]
            for comparison in found.comparisons:
                comparison.notes += upgrade.notes if upgrade else []
            if any(isinstance(side, RecordedSide) for side in sides):
                is_same = all(one.is_reproduced for one in found.comparisons)
                found.reproduced = is_same and not found.left_out
            write_output(out / JSON_FILE, encoded := msgspec.json.encode(found))
            write_output(out / comparison_page.FILE, comparison_page.render(found, out))
    click.echo(f"curves: {out / comparison_page.FILE}", err=True)
    click.echo(encoded if as_json else comparison_text.render(found))
    sys.exit(found.exit_code(is_strict=strict))
