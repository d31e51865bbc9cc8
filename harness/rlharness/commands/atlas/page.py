"""The atlas as one self-contained HTML page. Its script draws everything from JSON."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rlharness.knowledge.atlas.grid import Grid, Position
from rlharness.knowledge.atlas.scripts import probe_summary
from rlharness.knowledge.atlas.store import Atlas
from rlharness.knowledge.atlas.table import Table
from rlharness.reports import site
from rlharness.reports.templating import render_page
from rlharness.reports.text import printable

FILE = site.ATLAS
SCRIPTS = ("atlas_tables.js", "atlas_map.js", "atlas_answers.js", "atlas.js")
STYLES = ("atlas.css",)
_LETTERS = {"works": "w", "fails": "f", "unknown": "u"}  # a capital if it was measured
_REFUSED, _APART = "x", "n"


def render(atlas: Atlas, folder: Path | None = None) -> str:
    """`folder` is where the page goes. It links to the other pages there."""
    tables = [table for pair in atlas.pairs if (table := atlas.table(*pair)).measurements]
    names = sorted({name for table in tables for name in (table.library, table.partner)})
    data = {
        "hubs": [hub for hub in atlas.spokes if hub in names],
        "packages": {name: _package(atlas, name) for name in names},
        "tables": list(map(_table, tables)),
    }
    days = [one.date for table in tables for one in table.measurements.values()]
    links, last = site.links(FILE, folder), max(days, default="")
    return render_page(FILE, SCRIPTS, STYLES, data, links=links, measured=len(days), last=last)


def _package(atlas: Atlas, name: str) -> dict[str, Any]:
    entry = atlas.entry(name)
    return {
        "versions": [one.version for one in atlas.releases(name)],
        "asked": f"{name}[{','.join(entry.extras)}]" if entry.extras else name,
        "byMinor": entry.by == "minor",
        "probe": printable(probe_summary(entry) or ""),
    }


def _table(table: Table) -> dict[str, Any]:
    grid = table.grid
    letters = [
        [_REFUSED if table.is_together(row.version, x.version) else _APART for x in table.columns]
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
        "squares": list(map("".join, letters)),
        "measured": [
            [*at, one.python, one.date, one.error and printable(one.error), one.through]
            for at, one in table.measurements.items()
        ],
        "witnesses": [[*at, *grid.witness(at)] for at in _inferred_edges(grid, letters)],
    }


def _inferred_edges(grid: Grid, letters: list[list[str]]) -> Iterator[Position]:
    """The inferred failures that end a run of failures in their row or their column."""
    for row, column in grid.members(grid.inferred["fails"]):
        around = (row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)
        if not all(
            0 <= down < grid.rows and 0 <= right < grid.columns and letters[down][right] in "fF"
            for down, right in around
        ):
            yield row, column
