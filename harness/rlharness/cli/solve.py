import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from rlharness.cli.options import PATH, json_option, load_atlas, matrix_option, request_options

if TYPE_CHECKING:
    from rlharness.commands.solve.search import Build


class _WithCommand(click.Command):
    """click would mix the words after `--` with the requirements."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:end])
        ctx.params["words"] = args[end + 1 :] if end < len(args) else None
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- COMMAND...]"]


@click.command("solve", cls=_WithCommand)
@request_options("The Python to use. Default: one that suits the set.")
@click.option("--out", type=PATH, metavar="DIR", help="Default: ./solved.")
@click.option("--attempts", type=click.IntRange(1, 100), default=8, help="Builds. Default: 8.")
@click.option(
    "--timeout",
    type=click.IntRange(1, 10**6),
    default=600,
    metavar="SECONDS",
    help="For your command. Default: 600.",
)
@click.option("--network", is_flag=True, help="Let your command reach the network.")
@json_option
@matrix_option
def command(
    requirements: tuple[str, ...],
    files: tuple[Path, ...],
    python: str | None,
    out: Path | None,
    attempts: int,
    timeout: int,
    network: bool,
    as_json: bool,
    matrix_path: Path | None,
    words: list[str] | None,
) -> None:
    """Build the newest set of packages that keeps your pins, and try it."""
    import msgspec

    from rlharness.cli.display import Display
    from rlharness.commands.solve.run import Request, solve
    from rlharness.commands.solve.text import attempt_line, solution_text
    from rlharness.packages.asked import asked_packages, asked_python

    request = Request(
        asked=asked_packages(requirements, files),
        python=asked_python(python, files),
        out=out,
        command=words,
        attempts=attempts,
        timeout=timeout,
        network=network,
    )
    with Display() as display:

        def report(number: int, attempt: "Build") -> None:
            display.finish("solve", attempt_line(number, attempt))

        solution = solve(
            request, load_atlas(matrix_path), lambda text: display.update("solve", text), report
        )
    by_command = words is not None
    click.echo(
        msgspec.json.encode(solution) if as_json else solution_text(solution, by_command=by_command)
    )
    sys.exit(0 if solution.solved else 1)
