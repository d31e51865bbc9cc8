"""Findings for an error that the atlas has seen, word for word, in a pair of releases."""

import re
from collections.abc import Iterator
from itertools import product

from packaging.version import Version

from rlharness.knowledge.atlas.grid import Position
from rlharness.knowledge.atlas.store import Atlas
from rlharness.knowledge.atlas.table import Table
from rlharness.knowledge.base import Knowledge
from rlharness.knowledge.diagnosis.failure import AnalysedFailure
from rlharness.knowledge.diagnosis.installation import Installation
from rlharness.knowledge.diagnosis.sources.atlas import (
    failing_with_errors,
    installed_release,
    starting_at,
    up_to,
)
from rlharness.knowledge.diagnosis.sources.findings import hedged, inferred
from rlharness.knowledge.diagnosis.sources.gym import registering
from rlharness.knowledge.diagnosis.sources.rules import says_little
from rlharness.model.results import Finding

# What differs between two runs of one fault: a hint, a path, a version, a size, the quotes.
_INCIDENTAL = re.compile(r"\.* Did you mean.*|\(?\S*[/\\]\S*|\b\d[\d.]*|['\"`]")
_ENVIRONMENT = re.compile(r"(?<=Environment )`?([\w-]+)`?(?= doesn't exist)")
_COMPARED_WORDS = 16
_FEWEST_TELLING_WORDS = 4


def _gist(line: str) -> list[str]:
    """An error's words. Any environment stands for the others of its package."""
    kind, _, message = line.partition(":")
    message = _ENVIRONMENT.sub(lambda name: "".join(registering(name[1])) or name[1], message)
    words = re.findall(r"\w+", _INCIDENTAL.sub("", message))
    return [kind.rpartition(".")[2], *words[:_COMPARED_WORDS]]


def _gist_of(failure: AnalysedFailure) -> list[str]:
    return _gist(f"{failure.type}: {failure.message}")


def _is_common(failure: AnalysedFailure) -> bool:
    """Whether many faults end in these words."""
    is_short = len(_gist_of(failure)) <= _FEWEST_TELLING_WORDS
    return is_short or says_little(failure) or "NoneType" in failure.message


def _pairs_to_ask(failure: AnalysedFailure, atlas: Atlas) -> list[tuple[str, str]]:
    words = _gist(f"{failure.type}: {_ENVIRONMENT.sub('', failure.message)}")
    return atlas.pairs_that_mention(max(words[1:], key=len)) if words[1:] else []


def explain_by_installed_pair(
    failure: AnalysedFailure, installation: Installation, knowledge: Knowledge
) -> Finding | None:
    """A failing pair that gave this error. Neither of the two need be in the traceback."""
    if not installation.packages or _is_common(failure):
        return None
    libraries = {library for library, _ in _pairs_to_ask(failure, knowledge.atlas)}
    failing = failing_with_errors(installation, knowledge.atlas, libraries)
    found = [finding for finding, error in failing if _gist(error) == _gist_of(failure)]
    return min(found, key=lambda one: one.packages[0] not in failure.packages, default=None)


def explain_by_any_pair(
    failure: AnalysedFailure, installation: Installation, knowledge: Knowledge
) -> Finding | None:
    """For a pair of which at most one version is known."""
    atlas, found = knowledge.atlas, []
    named = [x for name in _ENVIRONMENT.findall(failure.message) for x in registering(name)]
    for pair in _pairs_to_ask(failure, atlas):
        library = pair[0]
        is_absent = installation.is_complete and not all(map(installation.name_of, pair))
        if is_absent or all(map(installation.version, pair)):
            continue
        is_near = library in failure.packages[:2]
        is_present = library in (*failure.packages, *named) or installation.name_of(library)
        if not is_near and (_is_common(failure) or (failure.frames and not is_present)):
            continue
        if squares := _squares_with(_gist_of(failure), atlas, pair, installation):
            finding = _finding(atlas, atlas.table(*pair), squares)
            is_sure = is_near and not _is_common(failure)
            found.append((is_near, bool(is_present), finding if is_sure else hedged(finding)))
    found = [one for one in found if one[2].fix and (one[1] or len(found) == 1)]
    return max(found, key=lambda one: one[:2])[2] if found else None


def _squares_with(
    gist: list[str], atlas: Atlas, pair: tuple[str, str], installation: Installation
) -> list[Position]:
    """The failing squares with this error that may be the installed one."""
    table = atlas.table(*pair)
    rows, columns = (_possible(atlas, package, installation) for package in pair)

    def has_it(at: Position) -> bool:
        seen = table.evidence(at) if table.grid.status(at) == "fails" else None
        return bool(seen and _gist(seen.error or "") == gist)

    measured = list(filter(has_it, table.measurements))
    if measured and 1 in (len(rows), len(columns)):
        return list(filter(has_it, product(rows, columns)))
    return [at for at in measured if at[0] in rows and at[1] in columns]


def _possible(atlas: Atlas, package: str, installation: Installation) -> list[int]:
    """The places of the releases that may be installed."""
    releases = atlas.releases(package)
    if installation.version(package):
        installed = installed_release(atlas, package, installation)
        return [releases.index(installed)] if installed else []
    if not (ends := installation.dated.get(package)):
        return list(range(len(releases)))
    standing_in = [atlas.release(package, end) for end in ends]
    return [
        place
        for place, release in enumerate(releases)
        if ends[0] <= Version(release.version) <= ends[1] or release in standing_in
    ]


def _finding(atlas: Atlas, table: Table, squares: list[Position]) -> Finding:
    sides = {table.library: {at[0] for at in squares}, table.partner: {at[1] for at in squares}}
    spans = []
    for package, places in sides.items():
        ends = (atlas.releases(package)[place].version for place in (min(places), max(places)))
        spans.append(f"{package} {' to '.join(dict.fromkeys(ends))}")
    return inferred(
        "drift",
        sides,
        f"The atlas has this error where {' meets '.join(spans)}.",
        (fix for package in sides for fix in _ways_out(atlas, package, sides)),
        f"rlharness atlas show {table.library}=={table.rows[max(squares)[0]].version}",
    )


def _ways_out(atlas: Atlas, package: str, failing: dict[str, set[int]]) -> Iterator[str]:
    """Bounds beyond every release that failed, at one that works beside the other's."""
    (other,) = failing.keys() - {package}
    others = [(other, atlas.releases(other)[place].version) for place in failing[other]]
    releases = atlas.releases(package)

    def works_with(place: int) -> int:
        pin = package, releases[place].version
        return sum(atlas.status(pin, beside) == "works" for beside in others)

    later = range(max(failing[package]) + 1, len(releases))
    earlier = range(min(failing[package]) - 1, -1, -1)
    for places, bound in ((later, starting_at), (earlier, up_to)):
        if places and works_with(best := max(places, key=works_with)):
            yield package + bound(atlas, package, best)
