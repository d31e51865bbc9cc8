"""What broke, was fixed or got slower since an earlier run, and which packages moved."""

from dataclasses import dataclass, replace
from statistics import median
from typing import NamedTuple

from rlharness.reports.cells import WORKING, Cell, Status, cause
from rlharness.reports.text import counted
from rlharness.reports.versions import COLUMNS

# Both must be passed, so that the noise of a short run or of a shared machine is not news.
SLOWER_RATIO = 1.25
SLOWER_SECONDS = 5.0

KINDS = ("Broke", "Fixed", "Slower", "No longer run")
_PASSED = (*WORKING, Status.FIXED)
_HEADLINE = {name for names in COLUMNS.values() for name in names}


class Move(NamedTuple):
    package: str
    before: str | None
    after: str | None

    def __str__(self) -> str:
        if self.before and self.after:
            return f"{self.package} {self.before} → {self.after}"
        return f"{self.package} {self.after or self.before} {'added' if self.after else 'removed'}"


@dataclass(frozen=True)
class Change:
    kind: str
    cell: Cell
    what: str
    moves: list[Move] | None  # None if either run recorded no packages

    @property
    def packages(self) -> list[str]:
        if self.moves is None:
            return ["packages not recorded"]
        return [str(move) for move in self.moves] or ["no package changed"]


@dataclass(frozen=True)
class Comparison:
    changes: list[Change]
    compared: int
    only_now: int
    only_before: int

    @property
    def by_kind(self) -> dict[str, list[Change]]:
        found = {kind: [c for c in self.changes if c.kind == kind] for kind in KINDS}
        return {kind: changes for kind, changes in found.items() if changes}

    @property
    def summary(self) -> str:
        if not self.compared:
            return "The two runs have no cell in common."
        news = ", ".join(f"{len(found):,} {kind.lower()}" for kind, found in self.by_kind.items())
        text = f"Of {counted(self.compared, 'cell')} in both runs, "
        text += f"{news or 'none broke, was fixed or got slower'}."
        for count, run in ((self.only_now, "this"), (self.only_before, "the earlier")):
            text += f" {counted(count, 'cell')} only in {run} run." if count else ""
        return text


def compare(cells: list[Cell], earlier_cells: list[Cell]) -> Comparison:
    now = [cell for cell in cells if cell.seeds]
    earlier = {cell.key: cell for cell in earlier_cells if cell.seeds}
    pairs = [(earlier[cell.key], cell) for cell in now if cell.key in earlier]
    changes = [change for pair in pairs if (change := _change(*pair))]
    return Comparison(changes, len(pairs), len(now) - len(pairs), len(earlier) - len(pairs))


def _change(earlier: Cell, cell: Cell) -> Change | None:
    before, after = _like_for_like(earlier, cell), _like_for_like(cell, earlier)
    if kind := _turn(before.status, after.status):
        what = f"{before.status.label} → {after.status.label}"
        why = cause(after.deciding)
        return Change(kind, cell, f"{what}: {why}" if why else what, _moves(before, after))
    if before.status in _PASSED and after.status in _PASSED and (lag := _slowdown(before, after)):
        return Change("Slower", cell, lag, _moves(before, after))
    return None


def _like_for_like(cell: Cell, other: Cell) -> Cell:
    """The cell with only the seeds that both runs tried, if there are any."""
    theirs = {run.seed for run in other.seeds}
    return replace(cell, seeds=[run for run in cell.seeds if run.seed in theirs] or cell.seeds)


def _turn(before: Status, after: Status) -> str | None:
    if before is after or before is Status.NOT_RUN:
        return None
    if after is Status.NOT_RUN:
        return "No longer run"
    if after in _PASSED:
        return None if before in _PASSED else "Fixed"
    return None if before is Status.FAIL else "Broke"


def _slowdown(before: Cell, after: Cell) -> str | None:
    old, new = _seconds(before), _seconds(after)
    if not old or new < old * SLOWER_RATIO or new < old + SLOWER_SECONDS:
        return None
    elsewhere = before.deciding.hardware != after.deciding.hardware
    return f"{old:.1f} s → {new:.1f} s ({new / old:.1f}×){', on other hardware' * elsewhere}"


def _seconds(cell: Cell) -> float:
    """Without the build, which depends on the cache and the network."""
    times = (run.seconds for run in cell.seeds if run.outcome != "not-run")
    return median(max(time.startup + time.train, time.total - time.build) for time in times)


def _moves(before: Cell, after: Cell) -> list[Move] | None:
    """Those that a finding blames come first, then the packages of the grid."""
    if not (before.deciding.packages and after.deciding.packages):
        return None
    findings = before.deciding.findings + after.deciding.findings
    blamed = {package for finding in findings if finding.explains for package in finding.packages}
    old, new = before.packages, after.packages
    moved = [name for name in old.keys() | new.keys() if old.get(name) != new.get(name)]
    moved.sort(key=lambda name: (name not in blamed, name not in _HEADLINE, name))
    return [Move(name, old.get(name), new.get(name)) for name in moved]
