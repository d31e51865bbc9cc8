"""Which packages an error lies between, read from its traceback."""

import re
from collections.abc import Collection
from itertools import groupby
from typing import NamedTuple

from rlharness.logs.missing import missing_in
from rlharness.logs.tracebacks import Failure
from rlharness.model.package_lists import package_name
from rlharness.packages.distributions import base_name, distribution_of_module

_IN_A_PACKAGE = re.compile(r"site-packages/(\w+)(?:/(\w+))?")
# These are raised in the package that was compiled, so the traceback does not show NumPy.
_BUILT_FOR_ANOTHER_NUMPY = re.compile(
    r"_ARRAY_API not found|numpy\._?core\.\w+ failed to import|numpy\.\w+ size changed"
    r"|compiled against API version|compiled using NumPy 1"
)
_ONLY_PASS_CALLS_ON = ("decorator", "wrapt")
_LEFT_THE_STANDARD_LIBRARY = {"distutils": "setuptools"}


class Blame(NamedTuple):
    callers: list[str]  # the packages that the traceback passes through, innermost first
    provider: str | None = None  # the package that lacks what its caller asked for, if that shows
    absent: str | None = None  # a module that no installed package has

    @property
    def user(self) -> str | None:
        """The package whose code asked. None if it was the probe's own."""
        return next((name for name in self.callers if name != self.provider), None)

    @property
    def suspects(self) -> list[str]:
        """The two packages that the error most likely lies between."""
        return list(filter(None, [self.provider, self.user])) if self.provider else self.callers[:2]

    @property
    def package_to_add(self) -> str | None:
        module = self.absent or ""
        return _LEFT_THE_STANDARD_LIBRARY.get(module) or distribution_of_module(module)


def blame(cause: Failure, installed: Collection[str]) -> Blame:
    names = {base_name(name): name for name in installed}

    def owner(module: str) -> str | None:
        return names.get(distribution_of_module(module) or package_name(module.partition(".")[0]))

    places = (_IN_A_PACKAGE.search(frame.path) for frame in reversed(cause.frames))
    owners = (owner(".".join(filter(None, place.groups()))) for place in places if place)
    # jax hides its own frames, but still raises errors of its own classes.
    raiser = owner(cause.type.rpartition(".")[0])
    callers = [name for name, _ in groupby([raiser, *owners]) if name]
    callers[1:] = [name for name in callers[1:] if name not in _ONLY_PASS_CALLS_ON]
    callers = [name for name, _ in groupby(callers)]
    if _BUILT_FOR_ANOTHER_NUMPY.search(cause.message):
        return Blame(callers, owner("numpy"))
    missing = missing_in(cause, cause.frames[-1].source if cause.frames else "")
    if missing is None:
        return Blame(callers)
    if missing.kind not in ("name", "module"):
        return Blame(callers, owner(missing.module_in_source or ""))
    provider = owner(missing.dotted)
    return Blame(callers, provider, None if provider or missing.kind == "name" else missing.dotted)
