"""All the changes between two runs, and their summary."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

from rlharness.model.changes import ChangesBetween
from rlharness.model.results import Results, SeedTable
from rlharness.reports.cells import Cell, finish_time, group_cells, last_finish, subject_of
from rlharness.reports.changes.cells import cell_changes
from rlharness.reports.changes.change import ADDED, KINDS, REMOVED, Change
from rlharness.reports.changes.numbers import SeedTables
from rlharness.reports.changes.tables import answer_changes, pair_changes, table_news
from rlharness.reports.checkpoints import mark_of, pair_name, pair_subjects
from rlharness.reports.newest import Answer, newest_working
from rlharness.reports.seeds import table_rate
from rlharness.reports.text import counted
from rlharness.reports.versions import environment_of

K = TypeVar("K")
V = TypeVar("V")


class Part(NamedTuple):
    """The cells, the seed tables or the checkpoint pairs of two runs."""

    noun: str
    both: int
    only_now: int
    only_before: int
    changes: list[Change]  # of those that both have
    others: list[Change]  # those that only one has

    def summary(self, *, is_all_quiet: bool) -> str:
        counts = Counter(kind for kind, _ in {(x.kind, x.name) for x in self.changes})
        news = ", ".join(f"{counts[kind]:,} {verb}" for kind, verb in KINDS.items() if counts[kind])
        sentences = []
        both = f"{counted(self.both, self.noun)} in both runs"
        if self.both and (news or is_all_quiet):
            sentences = [f"Of {both}, {news or 'none changed'}."]
        elif self.both:
            sentences = [f"The {both} stayed the same."]
        elif self.only_now and self.only_before:
            return f"The two runs have no {self.noun} in common."
        for count, run in ((self.only_now, "this"), (self.only_before, "the earlier")):
            sentences += [f"{counted(count, self.noun)} only in {run} run."] * bool(count)
        return " ".join(sentences)


@dataclass(frozen=True)
class Comparison:
    parts: list[Part]
    recommendations: list[Change]
    finished: str
    earlier_finished: str

    @property
    def changes(self) -> list[Change]:
        return [change for part in self.parts for change in part.changes]

    @property
    def others(self) -> list[Change]:
        return [*self.recommendations, *(change for part in self.parts for change in part.others)]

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
        sentences = [part.summary(is_all_quiet=not self.changes) for part in self.parts]
        if self.recommendations and self.parts[0].both:
            sentences.insert(0, f"{counted(len(self.recommendations), 'recommendation')} changed.")
        return " ".join(filter(None, sentences)) or "The two runs hold no results."


def compare(
    results: Results,
    cells: list[Cell],
    answers: list[Answer],
    against: Results,
    changes_between: ChangesBetween,
) -> Comparison:
    """`cells` and `answers` are those of `results`."""
    # Long trainings run only on request, so a run with none has not lost what they showed.
    tiers = {"short"} | {run.tier for run in results.cells}
    every = group_cells(against.cells)
    earlier = [cell for cell in every if cell.deciding.tier in tiers]
    tables = SeedTables(against.seed_tables, results.seed_tables)
    parts = [
        _cells(earlier, cells, tables, changes_between),
        Part("long training", 0, 0, len(every) - len(earlier), [], []),
        _tables(tables),
        _pairs(against, results),
    ]
    recommendations = list(answer_changes(newest_working(earlier), answers))
    return Comparison(parts, recommendations, last_finish(results), last_finish(against))


def _cells(
    earlier: list[Cell], now: list[Cell], tables: SeedTables, changes_between: ChangesBetween
) -> Part:
    pairs = list(_matched(earlier, now))
    changes = [change for pair in pairs for change in cell_changes(*pair, tables, changes_between)]
    old, new = {before.key for before, _ in pairs}, {after.key for _, after in pairs}
    removed, added = [x for x in earlier if x.key not in old], [x for x in now if x.key not in new]
    others = [*_of_stacks(REMOVED, removed), *_of_stacks(ADDED, added)]
    return Part("cell", len(pairs), len(added), len(removed), changes, others)


def _matched(earlier: list[Cell], now: list[Cell]) -> Iterator[tuple[Cell, Cell]]:
    """Under --python, a cell matches one of its environment, or else the only one that is left."""
    groups: dict[object, tuple[list[Cell], list[Cell]]] = defaultdict(lambda: ([], []))
    for side, cells in ((1, now), (0, earlier)):
        for cell in cells:
            groups[cell.deciding.stack, *cell.key[1:]][side].append(cell)
    for group in groups.values():
        old, new = ({environment_of(cell.deciding): cell for cell in cells} for cells in group)
        yield from ((old[key], cell) for key, cell in new.items() if key in old)
        if len(gone := _only(old, new)) == len(come := _only(new, old)) == 1:
            yield gone[0], come[0]


def _tables(tables: SeedTables) -> Part:
    def change(kind: str, table: SeedTable, what: str) -> Change:
        name = f"the seed table of {subject_of(table)}"
        return Change(kind, None, name, what, [], [subject_of(table)], names_packages=False)

    old, new = ({x.key: x for x in sorted(run, key=finish_time)} for run in tables)
    both = [(old[key], table) for key, table in new.items() if key in old]
    changes = [change(kind, b, what) for a, b in both for kind, what in table_news(a, b)]
    removed, added = _only(old, new), _only(new, old)
    others = [
        change(kind, table, f"({table_rate(table).count} passed)")
        for kind, found in ((REMOVED, removed if new else []), (ADDED, added))
        for table in found
    ]
    return Part("seed table", len(both), len(added), len(removed), changes, others)


def _pairs(against: Results, results: Results) -> Part:
    old, new = ({pair.key: pair for pair in run.checkpoints} for run in (against, results))
    removed, added = _only(old, new), _only(new, old)
    others = [
        Change(kind, None, pair_name(x), f"({mark_of(x).label})", [], pair_subjects(x), False)
        for kind, found in ((REMOVED, removed if new else []), (ADDED, added))
        for x in found
    ]
    counts = len(new) - len(added), len(added), len(removed)
    return Part("checkpoint pair", *counts, list(pair_changes(old, new)), others)


def _only(these: Mapping[K, V], others: Mapping[K, V]) -> list[V]:
    return [value for key, value in these.items() if key not in others]


def _of_stacks(kind: str, cells: Iterable[Cell]) -> Iterator[Change]:
    """One change for all the cells of a stack and target."""
    groups = defaultdict(list)
    for cell in cells:
        groups[f"{cell.stack} ({cell.target})"].append(cell)
    for name, group in groups.items():
        what = ", ".join(f"{cell.smoke} ({cell.status.label})" for cell in group)
        yield Change(kind, None, name, what, [], [x.subject for x in group], names_packages=False)


def _together(changes: list[Change]) -> Iterator[Change]:
    """A new lock changes all its cells in the same way, which is said once."""
    groups = defaultdict(list)
    for change in changes:
        where = (change.cell.stack, change.cell.target) if change.cell else change.name
        groups[change.kind, where, change.what, *change.packages].append(change)
    for *rest, last in groups.values():
        smokes = "".join(f"{change.cell.smoke}, " for change in rest if change.cell)
        yield replace(
            last, name=smokes + last.name, about=[x for y in (*rest, last) for x in y.about]
        )
