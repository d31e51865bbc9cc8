"""The atlas as one self-contained HTML page. Its script draws everything from JSON.

The ranges, errors and needs are those that `atlas show` prints, so the script words none of them.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet

from rlharness.knowledge.atlas.advice import certain_clashes
from rlharness.knowledge.atlas.choices import released_pythons
from rlharness.knowledge.atlas.grid import Grid, Position
from rlharness.knowledge.atlas.scripts import probe_summary
from rlharness.knowledge.atlas.store import Atlas
from rlharness.knowledge.atlas.table import Table
from rlharness.knowledge.atlas.view import needs_in_words
from rlharness.knowledge.atlas.wishes import may_meet
from rlharness.reports import site
from rlharness.reports.templating import render_page
from rlharness.reports.text import printable

FILE = site.ATLAS
SCRIPTS = ("atlas_tables.js", "atlas_sets.js", "atlas_map.js", "atlas_answers.js", "atlas.js")
STYLES = ("atlas.css",)
_LETTERS = {"works": "w", "fails": "f", "unknown": "u", "excluded": "x"}  # a capital if measured
_APART = "n"  # excluded, and yet the two can be installed side by side


class _Texts(dict[str, int]):
    """Most sentences recur many times, so the page holds each once and refers to it by number."""

    def number(self, text: str | None) -> int:
        return self.setdefault(text or "", len(self))


def render(atlas: Atlas, folder: Path | None = None) -> str:
    """`folder` is where the page goes. It links to the other pages there."""
    tables = [table for pair in atlas.pairs if (table := atlas.table(*pair)).measurements]
    names = sorted({name for table in tables for name in (table.library, table.partner)})
    texts = _Texts()
    data = {
        "hubs": [hub for hub in atlas.spokes if hub in names],
        "pythons": released_pythons(),
        "packages": {name: _package(atlas, name, names, texts) for name in names},
        "tables": [_table(atlas, table, texts) for table in tables],
        "bars": list(_bars(atlas, names)),
        "texts": list(map(printable, texts)),
    }
    days = [seen.date for table in tables for seen in table.measurements.values()]
    links, last = site.links(FILE, folder), max(days, default="")
    return render_page(FILE, SCRIPTS, STYLES, data, links=links, measured=len(days), last=last)


def _package(atlas: Atlas, name: str, names: list[str], texts: _Texts) -> dict[str, Any]:
    entry, releases, pythons = atlas.entry(name), atlas.releases(name), released_pythons()
    hubs = [hub for hub, spokes in atlas.spokes.items() if name in spokes and hub in names]
    return {
        "versions": [release.version for release in releases],
        "pythons": [
            sum(1 << at for at, x in enumerate(pythons) if x in y.pythons) for y in releases
        ],
        "needs": [texts.number(" ".join(needs_in_words(atlas, name, x.version))) for x in releases],
        "asked": f"{name}[{','.join(entry.extras)}]" if entry.extras else name,
        "byMinor": entry.by == "minor",
        "hubs": [] if entry.standalone else hubs,  # it needs one of these
    }


def _bars(atlas: Atlas, names: list[str]) -> Iterator[tuple[str, str, str, str]]:
    """Releases of two packages that a requirement or a rule keeps apart, as strings of 0 and 1."""

    @cache
    def within(name: str, bounds: str) -> str:
        wanted = SpecifierSet(bounds)
        return "".join("01"[may_meet(atlas, name, x, wanted)] for x in atlas.releases(name))

    for name in names:
        releases, declaring = atlas.releases(name), defaultdict(set)
        for release in releases:
            for other, bounds in release.requires.items():
                if other in names and other not in atlas.neighbours[name]:
                    declaring[other, within(other, bounds)].add(release.version)
        for (other, allowed), versions in declaring.items():
            if "0" in allowed:
                own = "".join("01"[release.version in versions] for release in releases)
                yield name, own, other, allowed.translate(str.maketrans("01", "10"))
    for _, clash in certain_clashes():
        if len(clash) == 2 and clash.keys() <= set(names):
            name, other = clash
            yield name, within(name, str(clash[name])), other, within(other, str(clash[other]))


def _table(atlas: Atlas, table: Table, texts: _Texts) -> dict[str, Any]:
    grid = table.grid
    letters = [
        ["x" if table.is_together(row.version, x.version) else _APART for x in table.columns]
        for row in table.rows
    ]
    for letter, squares in (
        (_LETTERS["unknown"], grid.allowed),
        *((_LETTERS[status], squares) for status, squares in grid.inferred.items()),
    ):
        for row, column in grid.members(squares):
            letters[row][column] = letter
    for (row, column), mark in grid.marks.items():
        letters[row][column] = _LETTERS[mark.status].upper()
    return {
        "library": table.library,
        "partner": table.partner,
        "probe": printable(probe_summary(atlas.use(table.library, table.partner)) or ""),
        "squares": list(map("".join, letters)),
        "measured": [
            [*at, seen.python, seen.date, texts.number(seen.error), seen.through]
            for at, seen in table.measurements.items()
        ],
        "witnesses": [[*at, *grid.witness(at)] for at in _inferred_edges(grid, letters)],
        "exclusions": [_exclusions(table, row.version, texts) for row in table.rows],
        "ranges": {
            table.library: [_ranges(table, table.library, x.version, texts) for x in table.rows],
            table.partner: [_ranges(table, table.partner, x.version, texts) for x in table.columns],
        },
    }


def _exclusions(table: Table, version: str, texts: _Texts) -> list[tuple[int, int]]:
    """Along one row, the column from which each reason holds."""
    runs = groupby(table.line(table.library, version), table.exclusion)
    return [(next(run)[1], texts.number(why)) for why, run in runs if why]


def _ranges(table: Table, package: str, version: str, texts: _Texts) -> list[tuple[object, ...]]:
    place = table.column_of if package == table.library else table.row_of
    return [
        (place[x.first], place[x.last], _LETTERS[x.status], *map(texts.number, (x.details, x.edge)))
        for x in table.ranges(package, version)
    ]


def _inferred_edges(grid: Grid, letters: list[list[str]]) -> Iterator[Position]:
    """The inferred failures that end a run of failures in their row or their column."""
    for row, column in grid.members(grid.inferred["fails"]):
        around = (row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)
        if not all(
            0 <= down < grid.rows and 0 <= right < grid.columns and letters[down][right] in "fF"
            for down, right in around
        ):
            yield row, column
