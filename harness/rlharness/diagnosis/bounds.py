"""From sets of releases to requirements."""

from collections.abc import Iterable
from datetime import date
from functools import reduce
from operator import or_

from rlharness.diagnosis.installation import Installation
from rlharness.knowledge.api_history import Mask
from rlharness.packages.catalogue import Release, catalogue, position, releases


def indexed(package: str) -> list[Release]:
    """The releases that a mask's bits stand for."""
    return catalogue()[package].releases if package in catalogue() else []


def installed_bit(package: str, installation: Installation) -> int | None:
    return position(indexed(package), installation.version(package))


def union(masks: Iterable[Mask]) -> Mask:
    return reduce(or_, masks, 0)


def runs(mask: Mask) -> list[range]:
    """The stretches of consecutive releases in a set."""
    edges = [bit for bit in range(mask.bit_length() + 1) if (mask ^ (mask << 1)) >> bit & 1]
    return [range(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True)]


def below(package: str, release: Release) -> str:
    return f"{package}<{release.version}"


def at_least(package: str, release: Release) -> str:
    return f"{package}>={release.version}"


def first_after(package: str, day: date) -> Release | None:
    """The first release of a later day, leaving aside fixes to an older series."""
    last_before = newest_on(package, day)
    later = releases(package)[releases(package).index(last_before) + 1 :] if last_before else []
    return next(iter(later if last_before else releases(package)), None)


def newest_on(package: str, day: date) -> Release | None:
    return next((one for one in reversed(releases(package)) if one.day <= day), None)
