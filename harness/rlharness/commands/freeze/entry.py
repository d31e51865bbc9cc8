"""The keys of a frozen stack, besides its packages: its smokes, its glibc and its GPU."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from rlharness.matrix.model import Matrix
from rlharness.model import names
from rlharness.model.stacks import Cuda, Packages
from rlharness.model.targets import DEFAULT_GLIBC

# Left in place, these would bring in packages, or keep out some that the environment has.
_DROPPED = (
    *("extends", "as-of", "include", "groups", "constraints", "hashes", "no-default-index"),
    *("only-binary", "no-binary", "prefer-binary", "pre-releases", "only-final"),
    "as-of-packages",
)
_LISTS = ("requirements", "overrides", "exclude", "conda", "find-links", "indexes")
_DRIVERS = {11: 450, 12: 525, 13: 580}  # the oldest for each major version of CUDA
_CUDA = re.compile(
    r"jax-cuda(\d\d)-|cupy-cuda(\d\d)|\S+\+cu(?:da)?(\d\d)"
    r"|(?:nvidia-cuda-runtime(?:-cu\d+)?|cuda-version|cudatoolkit)==?(\d\d)\."
)


def stack_keys(python: str, glibc: str, packages: Packages, smokes: list[str]) -> dict[str, Any]:
    """`None` removes a key from a stack that is frozen again."""
    lists = msgspec.to_builtins(packages)
    return {
        **dict.fromkeys(_DROPPED),
        "python": python,
        "glibc": None if glibc == DEFAULT_GLIBC else glibc,
        "smokes": smokes,
        **{key: lists.get(key) for key in _LISTS},
    }


def cuda_keys(pins: Iterable[str], old: Cuda | None) -> dict[str, Any]:
    """A `cuda` table if the packages are built for a GPU. One that the user filled is kept."""
    if old and old != Cuda(driver=old.driver, smokes=old.smokes):
        return {}
    found = (match for pin in pins if (match := _CUDA.match(pin)))
    if not (majors := [int(match[match.lastindex or 0]) for match in found]):
        return {"cuda": None}
    driver = _DRIVERS[min(max(*majors, min(_DRIVERS)), max(_DRIVERS))]
    return {"cuda": {"driver": driver, **({"smokes": old.smokes} if old and old.smokes else {})}}


def glibc_for(minors: Iterable[int]) -> str:
    """The oldest that a stack can name, and on which builds for all these 2.x run."""
    needed = max(minors, default=0)
    return DEFAULT_GLIBC if needed <= int(DEFAULT_GLIBC[2:]) else f"2.{min(max(needed, 31), 40)}"


def smokes_for(
    matrix: Matrix, stack_id: str, asked: Sequence[str], modules: Sequence[str]
) -> list[str]:
    """The user's own smokes or, if there are none, the bundled ones whose imports are there."""
    if asked:
        return list(dict.fromkeys(names.choose(name, matrix.smokes, "smoke") for name in asked))
    bundled = matrix.bundled or matrix
    own = [name for name, smoke in matrix.smokes.items() if smoke != bundled.smokes.get(name)]
    if (old := matrix.stacks.get(stack_id)) and old.smokes:
        listed = {name for stack in matrix.stacks.values() for name in stack.smokes}
        return [*old.smokes, *(name for name in own if name not in listed)]
    return own or _that_fit(bundled, modules)


def _that_fit(bundled: Matrix, modules: Sequence[str]) -> list[str]:
    stacks = bundled.stacks
    passing = {name for one in stacks.values() for name in one.smokes if name not in one.expect}
    return [
        name
        for name, smoke in bundled.smokes.items()
        if name in passing and smoke.imports and set(smoke.imports) <= set(modules)
    ]
