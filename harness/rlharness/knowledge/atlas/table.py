"""One library against one partner: a square for each pair of their releases."""

import re
from collections.abc import Iterable
from datetime import date
from functools import cache, cached_property
from itertools import groupby
from typing import Literal

from msgspec import Struct
from packaging.requirements import Requirement

from rlharness.knowledge.atlas.grid import Grid, Mark, Position
from rlharness.knowledge.atlas.records import AxisRelease, Measurement, Status
from rlharness.model.package_lists import package_name

_VERSION = re.compile(r"(?<=version )(?:>= )?\d+(?:\.\d+)+")


class Square(Struct, kw_only=True):
    """What is known of one release with the release of `package` that is named here."""

    package: str
    version: str
    status: Status
    basis: Literal["measured", "inferred"]  # `measured` only if this very pair was tried
    error: str | None = None  # of an inferred square, that of the nearest measured one
    python: str | None = None
    date: "date | None" = None
    through: str | None = None
    excluded: str | None = None  # why the pair is never tried


class Range(Struct, kw_only=True):
    """Neighbouring releases with one answer, in the words that the command and the page print."""

    first: str
    last: str
    status: Status | Literal["excluded"]
    details: str  # how many were measured, or why they are excluded
    edge: str | None = None  # the error that is nearest to what works


class Table:
    def __init__(
        self,
        library: str,
        partner: str,
        rows: list[AxisRelease],
        columns: list[AxisRelease],
        measurements: Iterable[Measurement],
        together: str = "",
    ) -> None:
        """`together` bounds one of the two to the releases that the probe uses with the other."""
        self.exclusion = cache(self._exclusion)
        self._together = Requirement(together) if together else None
        self.library, self.partner, self.rows, self.columns = library, partner, rows, columns
        self.row_of = {release.version: index for index, release in enumerate(rows)}
        self.column_of = {release.version: index for index, release in enumerate(columns)}
        self.measurements = {
            (self.row_of[one.version], self.column_of[one.against]): one
            for one in measurements
            if one.version in self.row_of and one.against in self.column_of
            if self.is_together(one.version, one.against)
        }

    def is_together(self, version: str, against: str) -> bool:
        if not (bound := self._together):
            return True
        is_library = package_name(bound.name) == self.library
        return bound.specifier.contains(version if is_library else against, prereleases=True)

    @cached_property
    def grid(self) -> Grid:
        rows, columns = len(self.rows), len(self.columns)
        marks = {at: self._mark(at) for at in self.measurements}
        return Grid(rows, columns, marks, self.exclusion, lambda at: not self.cpu_pythons(at))

    def _mark(self, at: Position) -> Mark:
        """Errors that differ only in the versions that they name are alike."""
        seen = self.measurements[at]
        if seen.runs:
            return Mark(seen.status, seen.error and _VERSION.sub("", seen.error))
        # So are refusals, unless the pair's own time, and so perhaps a window, lies between them.
        is_newer = self.columns[at[1]].day > self.rows[at[0]].day
        return Mark(seen.status, "refused as newer" if is_newer else "refused as older")

    def pythons(self, at: Position) -> frozenset[str]:
        """Those on which an installer would put these two releases together."""
        row, column = self.rows[at[0]], self.columns[at[1]]
        return (row.pythons & column.pythons).difference(
            *row.refusals(self.partner, column.version), *column.refusals(self.library, row.version)
        )

    def cpu_pythons(self, at: Position) -> frozenset[str]:
        """Those of them on which a probe can have both releases without CUDA."""
        return self.pythons(at) & self.rows[at[0]].cpu_pythons & self.columns[at[1]].cpu_pythons

    def _exclusion(self, at: Position) -> str | None:
        """Why these two releases are never tried, if so."""
        row, column = self.rows[at[0]], self.columns[at[1]]
        if not self.is_together(row.version, column.version):
            return f"{self.library} and {self.partner} are used together only with {self._together}"
        if self.pythons(at):
            return None
        for name, release, other, version in (
            (self.library, row, self.partner, column.version),
            (self.partner, column, self.library, row.version),
        ):
            for pythons, bounds in release.refusals(other, version).items():
                if pythons == release.pythons or pythons & row.pythons & column.pythons:
                    return f"{name} {release.version} requires {other}{bounds}"
        return "no version of Python has builds of both"

    def status(self, version: str, against: str) -> Status:
        if version in self.row_of and against in self.column_of:
            return self.grid.status((self.row_of[version], self.column_of[against]))
        return "unknown"

    def evidence(self, at: Position) -> Measurement | None:
        """The square's own measurement, or else the one that best stands for it."""
        if at in self.measurements or self.grid.status(at) == "unknown":
            return self.measurements.get(at)
        return self.measurements[self.grid.witness(at)]

    def line(self, package: str, version: str) -> list[Position]:
        """The squares of one release, with each release of the other package."""
        if package == self.library:
            return [(self.row_of[version], column) for column in range(len(self.columns))]
        return [(row, self.column_of[version]) for row in range(len(self.rows))]

    def ranges(self, package: str, version: str, *, stands_in: bool = False) -> list[Range]:
        """The release's line. If it `stands_in` for another of its series, nothing is measured."""

        def status(at: Position) -> Status | Literal["excluded"]:
            is_excluded = at not in self.measurements and self.exclusion(at)
            return "excluded" if is_excluded else self.grid.status(at)

        def other(at: Position) -> str:
            return (self.columns[at[1]] if package == self.library else self.rows[at[0]]).version

        measured = {} if stands_in else self.measurements
        runs = [(kind, list(run)) for kind, run in groupby(self.line(package, version), status)]
        found = []
        for (kind, run), (above, _) in zip(runs, [*runs[1:], (None, None)], strict=False):
            tried, edge = sum(at in measured for at in run), None
            if kind == "excluded":
                details = "; ".join(dict.fromkeys(str(self.exclusion(run[x])) for x in (0, -1)))
            elif kind == "unknown":
                details = f"{tried} tried, {len(run) - tried} not tried"
            else:
                details = f"{tried} measured, {len(run) - tried} inferred"
            for at in run[:: -1 if above == "works" else 1] if kind in ("fails", "unknown") else ():
                if (seen := self.evidence(at)) and seen.error:
                    basis = "measured" if at in measured else "inferred"
                    through = f", through {seen.through}" if seen.through else ""
                    edge = f"at {other(at)} ({basis}{through}): {seen.error}"
                    break
            first, last = other(run[0]), other(run[-1])
            found.append(Range(first=first, last=last, status=kind, details=details, edge=edge))
        return found

    def square(self, at: Position, named_for: str) -> Square:
        """The square, under the name and version of the package `named_for`."""
        release = self.rows[at[0]] if named_for == self.library else self.columns[at[1]]
        status, is_measured = self.grid.status(at), at in self.measurements
        square = Square(
            package=named_for,
            version=release.version,
            status=status,
            basis="measured" if is_measured else "inferred",
            excluded=self.exclusion(at),
        )
        if seen := self.evidence(at):
            square.error, square.through = seen.error, seen.through
            square.python, square.date = seen.python, seen.date
        return square
