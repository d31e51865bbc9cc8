"""Whose code a frame is in: a library's, Python's own, or the user's."""

import re
from functools import lru_cache
from typing import NamedTuple

from packaging.utils import canonicalize_name

from rlharness.knowledge.api_history import history
from rlharness.logs.tracebacks import Failure, Frame
from rlharness.packages.catalogue import owner_of

_INSTALLED = re.compile(r".*(?:site|dist)-packages/(?:[^/]+\.egg/)?(?P<path>.+)")
_STANDARD = re.compile(
    r"<frozen |<string>|(?i:/lib(?:64)?/python[\d.]*/)|/[Ll]ib/(?:\w+/)?\w+\.py$"
)
# These only pass a look-up or a call on.
_GO_BETWEEN = re.compile(r"_*getattr(?:ibute)?_*|_load|import_module|reraise\w*|error_handler")
_FORWARDING = re.compile(r"(?:return |\w+ = )?\w+\(\*args, \*\*kw\w*\)")


class Place(NamedTuple):
    package: str | None  # None for the user's own code
    module: str
    frame: Frame


def module_of(path: str) -> tuple[str | None, str]:
    """The package and the module of a file, if it is a library's."""
    installed = _INSTALLED.match(path)
    parts = re.sub(r"(?:/__init__)?\.[^/]*$", "", installed["path"] if installed else path).split(
        "/"
    )
    if installed:
        module = ".".join(parts)
        return owner_of(module) or canonicalize_name(parts[0]), module
    # A checkout of a library counts only if the index knows that very module.
    for start in range(max(len(parts) - 8, 0), len(parts) - ("/__init__." not in path)):
        module = ".".join(parts[start:])
        if (package := owner_of(module)) and module in history(package).modules:
            return package, module
    return None, ""


@lru_cache(maxsize=32)
def places(failure: Failure) -> list[Place]:
    """Its innermost frames outside the standard library, the last one last."""
    found = [Place(*module_of(frame.path), frame) for frame in failure.frames[-200:]]
    return [place for place in found if place.package or not _STANDARD.search(place.frame.path)]


def culprit(failure: Failure) -> Place | None:
    """The place that asked for what failed."""
    for place in reversed(places(failure)):
        frame = place.frame
        if not _GO_BETWEEN.fullmatch(frame.function) and not _FORWARDING.fullmatch(frame.source):
            return place
    return None


def last_outside(failure: Failure, packages: list[str]) -> Place | None:
    return next((one for one in reversed(places(failure)) if one.package not in packages), None)
