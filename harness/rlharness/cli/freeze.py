import shlex
import sys
from functools import partial
from pathlib import Path

import click
import msgspec

from rlharness.cli.display import Display
from rlharness.cli.options import json_option, matrix_option
from rlharness.commands.freeze.plan import some
from rlharness.commands.freeze.run import Frozen, Request, freeze
from rlharness.logs.lines import printable_line
from rlharness.model.errors import BadInput


@click.command("freeze")
@click.option("--python", required=True, metavar="ENV", help="An environment's folder or Python.")
@click.option("--name", default="frozen", show_default=True, metavar="ID", help="The stack's id.")
@click.option("--force", is_flag=True, help="Replace the packages of a stack with that id.")
@click.option(
    "--smoke",
    "smokes",
    multiple=True,
    metavar="NAME",
    help="A smoke for the stack. May be repeated. Default: all of your own.",
)
@click.option("--exclude", multiple=True, metavar="NAME", help="Leave out. May be repeated.")
@click.option(
    "--find-links", multiple=True, metavar="DIR|URL", help="Look here too. May be repeated."
)
@click.option("--index", "indexes", multiple=True, metavar="URL", help="The same, for an index.")
@json_option
@matrix_option
def command(
    python: str,
    name: str,
    force: bool,
    smokes: tuple[str, ...],
    exclude: tuple[str, ...],
    find_links: tuple[str, ...],
    indexes: tuple[str, ...],
    as_json: bool,
    matrix_path: Path | None,
) -> None:
    """Turn an environment into a stack with a lock of exactly its files.

    It writes ./matrix.toml unless --matrix names another file. It builds the lock, and exits
    with 1 if the result differs from the environment.
    """
    if not python:
        raise BadInput("--python is empty: give an environment's folder, such as .venv")
    request = Request(
        python=Path(python),
        matrix=matrix_path or Path("matrix.toml"),
        name=name,
        force=force,
        smokes=smokes,
        exclude=exclude,
        find_links=find_links,
        indexes=indexes,
    )
    with Display() as display:
        frozen = freeze(request, partial(display.update, name))
    click.echo(msgspec.json.encode(frozen) if as_json else "\n".join(_lines(frozen, matrix_path)))
    sys.exit(0 if frozen.exact else 1)


def _lines(frozen: Frozen, matrix_path: Path | None) -> list[str]:
    count = len(frozen.packages)
    lines = [
        _verdict(frozen),
        f"froze Python {frozen.python} and {count} package{'s' * (count != 1)} "
        f"as the stack {frozen.stack}",
        f"wrote {', '.join([frozen.matrix, *frozen.locks])}",
        *(f"copied: {one.package} {one.version}: {one.detail}" for one in frozen.copied),
        *(f"note: {note}" for note in frozen.notes),
    ]
    for gap in frozen.unpinned:
        what = " ".join(filter(None, [gap.package, gap.version]))
        lines.append(f"{'differs' if gap.locked else 'left out'}: {what}: {gap.detail}")
    if not frozen.exact:
        lines.append("to try again, add --force")
    matrix = f" --matrix {shlex.quote(str(matrix_path))}" if matrix_path else ""
    if frozen.smokes:
        lines.append(f"try it: rlharness smoke --stack {frozen.stack}{matrix}")
    else:
        lines.append(f"to run it, add a smoke to {frozen.matrix} and to this stack's `smokes`")
    return [printable_line(line) for line in lines]


def _verdict(frozen: Frozen) -> str:
    if not frozen.exact:
        names = list(dict.fromkeys(gap.package for gap in frozen.unpinned))
        return f"not exact: the lock differs from the environment in {some(names)}"
    apart = f", apart from {', '.join(frozen.apart_from)}" if frozen.apart_from else ""
    same = f"{frozen.same_files:,} file{'s' * (frozen.same_files != 1)}"
    return f"every package is pinned exactly{apart}: the lock installs the same {same}"
