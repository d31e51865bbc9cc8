"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from rlharness.system.privacy import without_credentials, without_secrets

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


def _start_logging(_: click.Context, __: click.Parameter, verbose: bool) -> None:
    if verbose:
        import logging

        class WithoutSecrets(logging.Formatter):
            def format(self, record: logging.LogRecord) -> str:
                return without_secrets(without_credentials(super().format(record)))

        handler = logging.StreamHandler()
        handler.setFormatter(WithoutSecrets("%(relativeCreated)6d ms %(name)s: %(message)s"))
        (logger := logging.getLogger("rlharness")).setLevel(logging.DEBUG)
        logger.handlers = [handler]


verbose_option = click.option(
    "--verbose",
    is_flag=True,
    expose_value=False,
    callback=_start_logging,
    help="Log each step, and each program that is run, to standard error.",
)
device_option = click.option(
    "--device",
    type=click.Choice(["cpu", "cuda"], case_sensitive=False),
    default="cpu",
    envvar="RLHARNESS_DEFAULT_DEVICE",
    show_default=True,
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else.")


def selection_options(function: F) -> F:
    """The fields of a `Selection`, and `jobs`."""
    option, number = click.option, click.IntRange
    for decorate in reversed(
        [
            click.argument("names", nargs=-1, metavar="[AGENT|SMOKE]..."),
            option("--stack", "stacks", multiple=True, metavar="ID", help="May be repeated."),
            option("--all", "all_stacks", is_flag=True, help="Every stack that has the device."),
            device_option,
            option("--python", metavar="PATH", help="An existing interpreter, not a stack."),
            option("--seed", type=number(0, 2**30), default=0, metavar="N", help="The first seed."),
            option("--seeds", type=number(1, 1000), default=1, metavar="COUNT", help="How many."),
            option("--control", metavar="NAME", help="`frozen`: updates have no effect."),
            option("--jobs", type=number(1, 512), metavar="N", help="Cores to use. Default: all."),
        ]
    ):
        function = decorate(function)
    return function
