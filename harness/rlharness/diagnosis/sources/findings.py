"""What the sources share: making a finding, and choosing a release for its fix by date."""

from collections.abc import Iterable
from datetime import date
from typing import Literal

from rlharness.model.results import Finding
from rlharness.packages.catalogue import releases
from rlharness.packages.releases import DatedRelease


def inferred(
    kind: Literal["drift", "setup", "code"],
    packages: Iterable[str | None],
    explanation: str,
    fix: Iterable[str | None] = (),
    source: str | None = None,
) -> Finding:
    """A finding that no rule stands behind. Any package or fix that is None is left out."""
    return Finding(
        kind=kind,
        packages=list(filter(None, packages)),
        fix=list(filter(None, fix)),
        confidence="inferred",
        explanation=explanation,
        source=source,
    )


def newest_on(package: str, day: date) -> DatedRelease | None:
    """The highest release that existed on that day."""
    return next((one for one in reversed(releases(package)) if one.day <= day), None)


def first_after(package: str, day: date) -> DatedRelease | None:
    """The lowest release that is higher than all those which existed on that day."""
    newest = newest_on(package, day)
    return next((one for one in releases(package) if not newest or one > newest), None)
