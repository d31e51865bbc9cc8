"""Findings from the atlas: pairs of installed releases that were seen, or inferred, to fail."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache

from packaging.version import Version

from rlharness.knowledge.atlas.records import AxisRelease
from rlharness.knowledge.atlas.store import Atlas, Pin
from rlharness.knowledge.base import Knowledge
from rlharness.knowledge.diagnosis.failure import AnalysedFailure
from rlharness.knowledge.diagnosis.installation import Installation
from rlharness.model.results import Finding
from rlharness.model.targets import CPU
from rlharness.packages.releases import version_of
from rlharness.system.files import bundled_folder


def failing_pairs(
    installation: Installation, knowledge: Knowledge, among: Collection[str] | None = None
) -> Iterator[Finding]:
    """With `among`, one of the two packages must be among those."""
    return (finding for finding, _ in failing_with_errors(installation, knowledge.atlas, among))


def explain_by_pair(
    failure: AnalysedFailure, installation: Installation, knowledge: Knowledge
) -> Finding | None:
    """A failing pair that the traceback ends in, if its probe raised a like error."""
    last = {frame.package for frame in (*failure.frames[-1:], failure.caller) if frame}
    passed = {frame.package for frame in failure.frames if frame.package}
    for finding, error in failing_with_errors(installation, knowledge.atlas, passed):
        kind, _, message = error.partition(":")
        is_alike = _wording(kind, message) == _wording(failure.type, failure.message)
        if is_alike and finding.packages[0] in passed and last & set(finding.packages):
            return finding
    return None


def _wording(kind: str, message: str) -> list[str]:
    """An error's type and first words. Which name is found to be missing first may differ."""
    return [kind.rpartition(".")[2], *re.sub(r"'[^']*'|\S*\d\S*", "", message).split()[:3]]


def is_a_working_stack(installation: Installation) -> bool:
    """A bundled stack's training outweighs a probe: it may have patches, or not use that part."""
    from rlharness.knowledge.rulebook import load_matrix
    from rlharness.locking.lockfiles import stored_lock

    locks = (
        stored_lock(stack, CPU)
        for stack in load_matrix(bundled_folder() / "matrix.toml").stacks.values()
        if set(stack.smokes) - set(stack.expect)
        if all(map(installation.meets, filter(lambda x: "==" in x, stack.packages.requirements)))
    )
    return any(lock and lock.versions.items() <= installation.packages.items() for lock in locks)


def failing_with_errors(
    installation: Installation, atlas: Atlas, among: Collection[str] | None
) -> Iterator[tuple[Finding, str]]:
    for library, partner in atlas.pairs:
        if among is not None and library not in among and partner not in among:
            continue
        if not (installation.name_of(library) and installation.name_of(partner)):
            continue
        row = installed_release(atlas, library, installation)
        if not row or not (column := installed_release(atlas, partner, installation)):
            continue
        table = atlas.table(library, partner)
        at = table.row_of[row.version], table.column_of[column.version]
        if table.grid.status(at) != "fails":
            continue
        square = table.square(at, partner)
        pins = (library, row.version), (partner, column.version)
        is_measured = square.basis == "measured" and all(
            installation.version(name) == Version(version) for name, version in pins
        )
        both = " with ".join(map(installation.describe, (library, partner)))
        how = "fails" if is_measured else "is likely to fail, as the releases around them do"
        through = f", in {square.through}" if square.through else ""
        python = installation.python_minor
        fixes = (_nearest_working(atlas, *two, python) for two in (pins, pins[::-1]))
        finding = Finding(
            kind="drift",
            packages=[library, partner],
            fix=list(filter(None, fixes)),
            confidence="proven" if is_measured else "inferred",
            explanation=f"A small real use of {both} {how}{through}: {square.error}",
            source=f"rlharness atlas show {library}=={installation.version(library)}",
        )
        yield finding, square.error or ""


def installed_release(atlas: Atlas, package: str, installation: Installation) -> AxisRelease | None:
    """None for a nightly or a build from git, which may contain anything."""
    name = installation.name_of(package)
    version = version_of(installation.packages[name]) if name and "nightly" not in name else None
    if version is None or version.is_prerelease:
        return None
    return atlas.release(package, Version(version.public))


@lru_cache  # each plan for a fix asks again
def _nearest_working(atlas: Atlas, pin: Pin, other: Pin, python: str) -> str | None:
    """A bound that moves `pin` by the fewest releases into the window of `other`."""
    package, releases = pin[0], atlas.releases(pin[0])
    now = [one.version for one in releases].index(pin[1])
    statuses = [atlas.status((package, one.version), other) for one in releases]
    working = [place for place, status in enumerate(statuses) if status == "works"]
    usable = [x for x in working if python in releases[x].pythons] or working
    if not usable:
        return None
    place = min(usable, key=lambda one: (abs(one - now), one < now))
    if place < now:
        return package + up_to(atlas, package, place)
    if "fails" not in statuses[place:]:
        return package + starting_at(atlas, package, place)
    last = max(one for one in working if one < statuses.index("fails", place))
    return f"{package}{starting_at(atlas, package, place)},{up_to(atlas, package, last)}"


def starting_at(atlas: Atlas, package: str, place: int) -> str:
    """A lower bound. A row or a column may stand for its whole minor series."""
    version = Version(atlas.releases(package)[place].version)
    is_series = atlas.entry(package).by == "minor"
    return f">={version.major}.{version.minor}" if is_series else f">={version}"


def up_to(atlas: Atlas, package: str, place: int) -> str:
    version = Version(atlas.releases(package)[place].version)
    is_series = atlas.entry(package).by == "minor"
    return f"<{version.major}.{version.minor + 1}" if is_series else f"<={version}"
