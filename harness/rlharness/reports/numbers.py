"""Which stacks give the same numbers for the same smoke and seeds, and where the others part."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice
from typing import NamedTuple

from rlharness.model.numbers import depends_on_timing, is_close
from rlharness.model.results import CellResult
from rlharness.reports.cells import Cell
from rlharness.reports.text import counted
from rlharness.reports.versions import is_deterministic
from rlharness.scores.curves import has_numbers

EXPLANATION = (
    "The stacks of one row agree, but for rounding, in every number that was recorded. Those "
    "joined by = also end with the same weights, to the last bit. Other numbers need not be worse "
    "ones: the command beside a row tells."
)
_Runs = dict[str, dict[int, CellResult]]  # by stack and seed
_UNTRAINED = "the untrained return"
DOES_NOT_REPEAT = "This smoke does not repeat exactly, so two runs on one stack may part too."


class Reading(NamedTuple):
    """One number, as two runs recorded it. Counts are ints, which have no rounding."""

    what: str
    a: float
    b: float

    def differs(self, *, exactly: bool) -> bool:
        is_count = isinstance(self.a, int)
        is_same = self.a == self.b or repr(self.a) == repr(self.b)  # two NaNs, too
        return not is_same and (exactly or is_count or not is_close(self.a, self.b))


def told_apart(a: float, b: float) -> tuple[str, str]:
    """Both numbers, with five digits or as many more as it takes to differ."""
    if isinstance(a, int) and isinstance(b, int):
        return f"{a:,}", f"{b:,}"
    texts = [(f"{a:.{digits}g}", f"{b:.{digits}g}") for digits in range(5, 18)]
    return next((pair for pair in texts if pair[0] != pair[1]), texts[0])


def readings(a: CellResult, b: CellResult) -> Iterator[Reading]:
    """All that both recorded, the earliest first. Earlier releases recorded no losses."""
    noun, in_curves = "return" if a.metric is None else "metric", _in_curves(a, b)
    yield from islice(in_curves, 2)
    for number, one, other in zip(count(1), a.first_losses, b.first_losses):
        yield Reading(f"loss {number}", float(one), float(other))
    yield from in_curves
    yield Reading("the count of updates", a.updates, b.updates)
    yield Reading("the count of readings", len(a.curve), len(b.curve))
    ends = {"first": (a.return_before, b.return_before), "last": (a.return_after, b.return_after)}
    for which, (ours, theirs) in ends.items():
        if ours is not None and theirs is not None:
            yield Reading(f"the {which} {noun}", float(ours), float(theirs))


def _in_curves(a: CellResult, b: CellResult) -> Iterator[Reading]:
    for number, (at, one), (their_at, other) in zip(count(1), a.curve, b.curve):
        what = f"the return after {counted(at, 'update')}" if at or number > 1 else _UNTRAINED
        axis = "the step of reading" if a.has_steps else "the count of updates at evaluation"
        yield Reading(f"{axis} {number}", at, their_at)
        yield Reading(f"reading {number}" if a.metric else what, float(one), float(other))


def end_of(run: CellResult) -> float | None:
    return run.curve[-1][1] if run.return_after is None and run.curve else run.return_after


@dataclass(frozen=True)
class Parting:
    """The first number in which a cell differs from another."""

    cell: Cell
    other: Cell
    run: CellResult
    reading: Reading
    agreed: int  # how many numbers came before it

    def __str__(self) -> str:
        ours, theirs = told_apart(self.reading.a, self.reading.b)
        where = f"With seed {self.run.seed}, {self.reading.what}"
        return f"{where} is {ours}, against {theirs} on {self.other.stack}"

    @property
    def command(self) -> str:
        sides = [_side(self.other, "PATH_A"), _side(self.cell, "PATH_B")]
        flags = ["--device", self.cell.device] * (self.cell.device != "cpu")
        flags += ["--seed", str(self.run.seed)] * bool(self.run.seed)
        return shlex.join(["rlharness", "compare", *sides, self.cell.smoke, *flags])


def _side(cell: Cell, path: str) -> str:
    suffix = ":deterministic" * is_deterministic(cell.deciding)
    return (path if cell.external else cell.stack) + suffix


@dataclass(frozen=True)
class Group:
    """Cells of which any two are the same but for rounding."""

    cells: list[Cell]
    seed: int
    parting: Parting | None  # from the earlier group that it stays with longest

    @property
    def end(self) -> str:
        run = _by_seed(self.cells[0])[self.seed]
        value = "" if (end := end_of(run)) is None else f"{end:.5g}"
        return f"{value} after {counted(run.updates, 'update')}".strip() if run.updates else value

    @property
    def twins(self) -> list[list[Cell]]:
        """Those that are the same to the last bit. Only a digest of the weights can show that."""
        alike = defaultdict(list)
        for cell in self.cells:
            runs = _by_seed(cell).values()
            bits = [
                (x.seed, x.curve, x.whole_curve, x.first_updates, x.last_parameters) for x in runs
            ]
            alike[repr(bits) if all(x.last_parameters for x in runs) else cell.stack].append(cell)
        return list(alike.values())

    @property
    def stacks(self) -> str:
        return ", ".join(" = ".join(cell.stack for cell in twins) for twins in self.twins)

    @property
    def note(self) -> str:
        """Timing cannot change what comes before the first update."""
        if not self.parting or self.parting.reading.what == _UNTRAINED:
            return ""
        cells = self.parting.cell, self.parting.other
        return DOES_NOT_REPEAT * any(depends_on_timing(cell.deciding) for cell in cells)


@dataclass(frozen=True)
class Numbers:
    smoke: str
    target: str
    seed: int
    groups: list[Group]


def group_by_numbers(cells: list[Cell]) -> list[Numbers]:
    """For each smoke, the cells that share a seed. They are compared on all that they share."""
    by_smoke = defaultdict(list)
    for cell in filter(_by_seed, cells):
        by_smoke[cell.smoke, cell.target].append(cell)
    found = []
    for (smoke, target), waiting in sorted(by_smoke.items()):
        seeds = Counter(sorted(seed for cell in waiting for seed in _by_seed(cell)))
        for seed, _ in seeds.most_common():
            if len(having := [cell for cell in waiting if seed in _by_seed(cell)]) > 1:
                found.append(Numbers(smoke, target, seed, _groups(having, seed)))
                waiting[:] = [cell for cell in waiting if seed not in _by_seed(cell)]
    return found


def _by_seed(cell: Cell) -> dict[int, CellResult]:
    return {run.seed: run for run in cell.seeds if has_numbers(run)}


def _groups(cells: list[Cell], seed: int) -> list[Group]:
    """Rounding adds up, so a cell must agree with each of a group's different sets of numbers."""
    runs = {cell.stack: _by_seed(cell) for cell in cells}
    groups: list[tuple[Group, list[Cell]]] = []
    homes: dict[str, Group] = {}
    for cell in cells:
        ours = runs[cell.stack].values()
        numbers = repr([(x.seed, x.updates, x.curve, x.first_losses, end_of(x)) for x in ours])
        if numbers not in homes:
            homes[numbers] = _home(cell, seed, groups, runs)
        homes[numbers].cells.append(cell)
    return [group for group, _ in groups]


def _home(cell: Cell, seed: int, groups: list[tuple[Group, list[Cell]]], runs: _Runs) -> Group:
    partings = []
    for group, members in groups:
        if not (apart := next(filter(None, (_parting(cell, x, runs) for x in members)), None)):
            members.append(cell)
            return group
        partings.append(apart)
    groups.append((Group([], seed, max(partings, key=lambda x: x.agreed, default=None)), [cell]))
    return groups[-1][0]


def _parting(cell: Cell, other: Cell, runs: _Runs) -> Parting | None:
    theirs = runs[other.stack]
    shared = (run for seed, run in runs[cell.stack].items() if seed in theirs)
    numbers = ((run, reading) for run in shared for reading in readings(run, theirs[run.seed]))
    for agreed, (run, reading) in enumerate(numbers):
        if reading.differs(exactly=False):
            return Parting(cell, other, run, reading, agreed)
    return None
