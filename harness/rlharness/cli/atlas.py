import math
import os
import re
from pathlib import Path

import click

from rlharness.cli.options import (
    json_option,
    load_atlas,
    matrix_option,
    placement_options,
    verbose_option,
)
from rlharness.model.targets import Placement


@click.group("atlas")
def command() -> None:
    """Show or measure which releases work together, and what they change."""


@command.command("show")
@click.argument("release", metavar="PACKAGE==VERSION")
@json_option
@matrix_option
@verbose_option
def show(release: str, as_json: bool, matrix_path: Path | None) -> None:
    """Print what one release works with, and the error beyond each edge."""
    import msgspec

    from rlharness.commands.atlas.text import view_text
    from rlharness.knowledge.atlas.view import view_of

    view = view_of(load_atlas(matrix_path), release)
    click.echo(msgspec.json.encode(view) if as_json else view_text(view))


@command.command("diff")
@click.argument("old")
@click.argument("new")
@json_option
@matrix_option
@verbose_option
def diff(old: str, new: str, as_json: bool, matrix_path: Path | None) -> None:
    """Print what changed between two sides without a crash: tasks, random numbers, defaults.

    A side is NAME==VERSION, a stack, an environment, a lock file or a package list.
    """
    import msgspec

    from rlharness.commands.atlas.diff import diff_text, read_sides
    from rlharness.knowledge.fingerprints.diff import diff
    from rlharness.knowledge.fingerprints.store import FingerprintStore
    from rlharness.knowledge.rulebook import load_matrix

    store = FingerprintStore(load_atlas(matrix_path).folder.parent)
    found = diff(store, *read_sides(old, new, lambda: load_matrix(matrix_path)))
    click.echo(msgspec.json.encode(found) if as_json else diff_text(found))


def _shard(_: click.Context, __: click.Parameter, text: str) -> slice:
    found = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise click.BadParameter("Give I/N with I from 1 to N, such as 2/4.")
    return slice(int(found[1]) - 1, None, int(found[2]))


@command.command("measure")
@click.argument("packages", nargs=-1, metavar="[PACKAGE]...")
@click.option(
    "--budget",
    type=click.FloatRange(0),
    default=math.inf,
    metavar="MINUTES",
    help="Begin no probe after this long. Default: no limit.",
)
@click.option(
    "--shard",
    default="1/1",
    callback=_shard,
    metavar="I/N",
    help="Take every Nth table from the Ith.",
)
@click.option(
    "--audit",
    type=click.IntRange(1),
    metavar="N",
    help="Only run N random inferred squares, and count how many agree.",
)
@click.option(
    "--fingerprints",
    is_flag=True,
    help="Measure what changes without a crash, and not which releases work together.",
)
@click.option(
    "--cache-limit",
    type=click.IntRange(1),
    metavar="GIB",
    help="Free the cache's downloads when they take more than this. Default: 20.",
)
@json_option
@matrix_option
@verbose_option
@placement_options
def measure(
    where: Placement,
    packages: tuple[str, ...],
    budget: float,
    shard: slice,
    audit: int | None,
    fingerprints: bool,
    cache_limit: int | None,
    as_json: bool,
    matrix_path: Path | None,
) -> None:
    """Measure what the atlas does not know yet, and save it in ./atlas."""
    import msgspec

    from rlharness.commands.atlas.measure import Measured, surveying
    from rlharness.commands.atlas.text import measured_line, select_pairs, summarise, summary_text
    from rlharness.environments.clean import LIMIT_VARIABLE

    def report(measured: Measured) -> None:
        click.echo(measured_line(measured), err=True)

    if cache_limit:
        os.environ[LIMIT_VARIABLE] = str(cache_limit)
    atlas = load_atlas(matrix_path)
    if fingerprints:
        from rlharness.commands.atlas.fingerprints import Request, measure_fingerprints

        request = Request(packages, shard, budget * 60, audit, where)
        outcome = measure_fingerprints(atlas, request, lambda line: click.echo(line, err=True))
        click.echo(msgspec.json.encode(outcome) if as_json else outcome.text())
        return
    pairs = select_pairs(atlas, packages)[shard]
    with surveying(atlas, budget * 60, report, where) as survey:
        if audit:
            survey.audit(pairs, audit)
        else:
            survey.extend(pairs)
    summary = summarise(survey, pairs)
    click.echo(msgspec.json.encode(summary) if as_json else summary_text(summary))
