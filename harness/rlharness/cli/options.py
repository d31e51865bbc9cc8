"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])
PATH = click.Path(path_type=Path)


def matrix_option(function: F) -> F:
    def or_the_one_before_the_command(ctx: click.Context, _: object, path: Path | None) -> object:
        return path or ctx.find_root().params.get("matrix_path")

    return click.option(
        "--matrix",
        "matrix_path",
        type=PATH,
        metavar="FILE",
        callback=or_the_one_before_the_command,
        help="The matrix to use. Default: ./matrix.toml, or else the bundled one.",
    )(function)


device_option = click.option(
    "--device",
    type=click.Choice(["cpu", "cuda"], case_sensitive=False),
    default="cpu",
    envvar="RLHARNESS_DEFAULT_DEVICE",
    show_default=True,
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else.")
