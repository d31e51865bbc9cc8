"""Options that several commands share."""

import os
import re
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from rlharness.model.targets import PLATFORMS, Placement
from rlharness.system.mirrors import OFFLINE
from rlharness.system.privacy import without_credentials, without_secrets

if TYPE_CHECKING:
    from rlharness.knowledge.atlas.store import Atlas

F = TypeVar("F", bound=Callable[..., Any])
PATH = click.Path(path_type=Path)
MOST_SEEDS_AT_ONCE = 1000
SECONDS = click.FloatRange(0, 1e6, min_open=True)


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


def load_atlas(matrix_path: Path | None) -> "Atlas":
    """The bundled atlas, and over it the one beside the matrix or in the current folder."""
    from rlharness.knowledge.atlas.store import Atlas

    if matrix_path and not matrix_path.is_file():
        raise click.BadParameter(f"{matrix_path} is not a file.", param_hint="--matrix")
    return Atlas(matrix_path.parent if matrix_path else Path.cwd())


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
described_device_option = partial(
    click.option,
    "--device",
    type=click.Choice(["cpu", "cuda"], case_sensitive=False),
    default="cpu",
    envvar="RLHARNESS_DEFAULT_DEVICE",
    show_default=True,
)
device_option = described_device_option()


def _go_offline(context: click.Context, _: click.Parameter, offline: bool) -> None:
    if offline:
        os.environ[OFFLINE] = "1"
        context.call_on_close(lambda: os.environ.pop(OFFLINE))


offline_option = click.option(
    "--offline",
    is_flag=True,
    expose_value=False,
    callback=_go_offline,
    help="Ask no registry, and use only what is in the cache.",
)
platform_choice = click.Choice(list(PLATFORMS), case_sensitive=False)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else.")
deterministic_option = click.option(
    "--deterministic", is_flag=True, help="Have a GPU give the same numbers each time, more slowly."
)
tier_option = click.option(
    "--tier",
    type=click.Choice(["short", "long"], case_sensitive=False),
    default="short",
    help="`long`: the trainings of up to an hour, on every stack that has one.",
)
jobs_option = click.option(
    "--jobs", type=click.IntRange(1, 512), metavar="N", help="Cores to use. Default: all."
)
seed_option = partial(
    click.option, "--seed", type=click.IntRange(0, 2**30), metavar="N", help="The first seed."
)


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
            seed_option(default=0),
            option(
                "--seeds",
                type=number(1, MOST_SEEDS_AT_ONCE),
                default=1,
                metavar="COUNT",
                help="How many.",
            ),
            option("--control", metavar="NAME", help="`frozen`: updates have no effect."),
            tier_option,
            deterministic_option,
            jobs_option,
        ]
    ):
        function = decorate(function)
    return function


def _minor_python(_: click.Context, __: click.Parameter, text: str | None) -> str | None:
    found = re.fullmatch(r"(?i:python ?)?(3\.(?:[7-9]|[12][0-9]))(\.[0-9]+)?", text or "3.7")
    if not found or text == "":
        raise click.BadParameter("Give a version from 3.7 on, such as 3.10.")
    return text and found[1]


def request_options(about_python: str) -> Callable[[F], F]:
    """`requirements`, `files` and `python`."""
    requirements = click.argument("requirements", nargs=-1, metavar="[REQUIREMENT]...")
    files = click.option(
        "-r",
        "--requirement",
        "files",
        type=PATH,
        multiple=True,
        metavar="FILE",
        help="A requirements file or a pyproject.toml. May be repeated.",
    )
    python = click.option("--python", callback=_minor_python, metavar="X.Y", help=about_python)
    return lambda function: requirements(files(python(function)))


def placement_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command one argument, `where`."""

    @click.option(
        "--executor",
        type=click.Choice(["local", "ray"], case_sensitive=False),
        default="local",
        show_default=True,
        help="Run jobs on this machine, or on a Ray cluster.",
    )
    @click.option("--address", metavar="HOST:PORT", help="The Ray cluster's head.")
    @wraps(command)
    def placed(executor: str, address: str | None, **others: Any) -> None:
        if address is not None and executor != "ray":
            raise click.UsageError("--address needs --executor ray.")
        command(where=Placement(executor == "ray", address), **others)

    return placed
