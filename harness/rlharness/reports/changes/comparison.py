"""All the changes between two runs, and their summary."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

from rlharness.model.results import Results
from rlharness.reports.cells import Cell, group_cells, last_finish
from rlharness.reports.changes.answers import answer_changes
from rlharness.reports.changes.cells import cell_changes
from rlharness.reports.changes.change import ADDED, KINDS, RECOMMENDATION, REMOVED, Change
from rlharness.reports.changes.pairs import pair_changes
from rlharness.reports.checkpoints import MARKS, pair_name
from rlharness.reports.newest import Answer, newest_working
from rlharness.reports.text import counted

K = TypeVar("K")
V = TypeVar("V")


class Overlap(NamedTuple):
    """How many cells, or checkpoint pairs, two runs have."""

    both: int
    only_now: int
    only_before: int

    @classmethod
    def of(cls, now: Collection[object], before: Collection[object]) -> "Overlap":
        both = sum(key in before for key in now)
        return cls(both, len(now) - both, len(before) - both)

    def describe(self, noun: str, changes: list[Change]) -> str:
        if not self.both:
            return f"The two runs have no {noun} in common."
        counts = Counter(kind for kind, _ in {(change.kind, change.name) for change in changes})
        news = ", ".join(f"{counts[kind]:,} {verb}" for kind, verb in KINDS.items() if counts[kind])
        text = f"Of {counted(self.both, noun)} in both runs, {news or 'none changed'}."
        for count, run in ((self.only_now, "this"), (self.only_before, "the earlier")):
            text += f" {counted(count, noun)} only in {run} run." if count else ""
        return text


@dataclass(frozen=True)
class Comparison:
    changes: list[Change]  # of the cells and pairs that both runs have
    others: list[Change]  # the recommendations, and what only one run has
    cells: Overlap
    pairs: Overlap
    finished: str
    earlier_finished: str

    @property
    def by_kind(self) -> dict[str, list[Change]]:
        found: dict[str, list[Change]] = {kind: [] for kind in KINDS}
        for change in (*_together(self.changes), *self.others):
            found[change.kind].append(change)
        return {kind: changes for kind, changes in found.items() if changes}

    @property
    def dates(self) -> str:
        now, before = (x or "an unknown date" for x in (self.finished, self.earlier_finished))
        return f"This run, of {now}, is compared with that of {before}."

    @property
    def summary(self) -> str:
        cells = self.cells.describe("cell", [change for change in self.changes if change.cell])
        count = sum(change.kind == RECOMMENDATION for change in self.others)
        if count and self.cells.both:
            cells = f"{counted(count, 'recommendation')} changed. {cells}"
        if not any(self.pairs):
            return cells
        pairs = self.pairs.describe("checkpoint pair", [x for x in self.changes if not x.cell])
        return f"{cells} {pairs}" if any(self.cells) else pairs


def compare(
    results: Results, cells: list[Cell], answers: list[Answer], against: Results
) -> Comparison:
    """`cells` and `answers` are those of `results`."""
    tiers = {"short"} | {run.tier for run in results.cells}  # the long one runs only on request
    earlier_cells = group_cells([run for run in against.cells if run.tier in tiers])
    now, earlier = ({c.key: c for c in run if c.seeds} for run in (cells, earlier_cells))
    new, old = ({pair.key: pair for pair in run.checkpoints} for run in (results, against))
    changes = [x for key in now if key in earlier for x in cell_changes(earlier[key], now[key])]
    changes += pair_changes(old, new)
    others = list(answer_changes(newest_working(earlier_cells), answers))
    others += _of_stacks(REMOVED, _only(earlier, now))
    others += _of_stacks(ADDED, _only(now, earlier))
    for kind, pairs in ((REMOVED, _only(old, new)), (ADDED, _only(new, old))):
        others += [
            Change(kind, None, pair_name(x), f"({MARKS[x.outcome].label})", []) for x in pairs
        ]
    overlaps = Overlap.of(now, earlier), Overlap.of(new, old)
    return Comparison(changes, others, *overlaps, last_finish(results), last_finish(against))


def _only(these: Mapping[K, V], others: Mapping[K, V]) -> list[V]:
    return [value for key, value in these.items() if key not in others]


def _of_stacks(kind: str, cells: Iterable[Cell]) -> Iterator[Change]:
    """One change for all the cells of a stack and target."""
    groups = defaultdict(list)
    for cell in cells:
        groups[f"{cell.stack} ({cell.target})"].append(f"{cell.smoke} ({cell.status.label})")
    return (Change(kind, None, name, ", ".join(smokes), []) for name, smokes in groups.items())


def _together(changes: list[Change]) -> Iterator[Change]:
    """A new lock changes all its cells in the same way, which is said once."""
    groups = defaultdict(list)
    for change in changes:
        where = (change.cell.stack, change.cell.target) if change.cell else change.name
        groups[change.kind, where, change.what, *change.packages].append(change)
    for *rest, last in groups.values():
        smokes = "".join(f"{change.cell.smoke}, " for change in rest if change.cell)
        yield replace(last, name=smokes + last.name)
