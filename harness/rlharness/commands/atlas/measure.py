"""Extending the atlas: table after table, square after square, until the budget is spent."""

import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import as_completed
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import NamedTuple, TypeVar

from msgspec import Struct

from rlharness.commands.atlas.square import measure_square
from rlharness.commands.atlas.walk import next_audit, next_on_edge
from rlharness.environments.linked import linked_environment
from rlharness.execution.executors import open_executor
from rlharness.execution.local import LocalExecutor
from rlharness.knowledge.atlas.grid import Position
from rlharness.knowledge.atlas.records import Measurement
from rlharness.knowledge.atlas.store import Atlas
from rlharness.knowledge.atlas.table import Table
from rlharness.model.progress import silent
from rlharness.model.targets import HERE, Placement
from rlharness.packages.registry import Registry
from rlharness.process.workers import Workers
from rlharness.registries.sources import Sources
from rlharness.search.axes import extend_axis
from rlharness.search.engine import Budget, BudgetSpent, Engine
from rlharness.search.journal import Journal
from rlharness.search.locks import Built
from rlharness.system.resources import cpu_seconds

Pair = tuple[str, str]
T = TypeVar("T")


class Measured(NamedTuple):
    library: str
    partner: str
    measurement: Measurement
    seconds: float
    cpu_seconds: float


class ClosedWindow(Struct):
    """Releases that worked with the newest partner known before, and fail with a newer one."""

    library: str
    versions: list[str]
    partner: str
    fails_from: str
    error: str | None


@dataclass
class Survey:
    atlas: Atlas
    engine: Engine
    registry: Registry
    report: Callable[[Measured], None]
    measured: list[Measured] = field(default_factory=list)
    closed: list[ClosedWindow] = field(default_factory=list)
    _built: Built = field(default_factory=dict)
    _mutex: threading.Lock = field(default_factory=threading.Lock)

    def extend(self, pairs: Sequence[Pair]) -> None:
        """Add new releases, find every edge of these tables, and audit them."""
        for pair in pairs:
            self.atlas.name_the_probe(*pair)
        before = {pair: self.atlas.table(*pair) for pair in pairs}
        self._each(self._finish_table, pairs)
        for pair in pairs:
            self.closed += closed_windows(before[pair], self.atlas.table(*pair))

    def audit(self, pairs: Sequence[Pair], count: int) -> None:
        """Run inferred squares, all drawn at random before the first one runs."""
        tables = [self.atlas.table(*pair) for pair in pairs]
        inferred = [
            (table, at)
            for table in tables
            for at in table.grid.members(
                (table.grid.inferred["works"] | table.grid.inferred["fails"]) & table.grid.in_reach
            )
        ]
        random = Random(sum(len(table.measurements) for table in tables))
        drawn = random.sample(inferred, min(count, len(inferred)))
        self._each(lambda square: self._measure(*square), drawn)

    def _each(self, work: Callable[[T], None], items: Sequence[T]) -> None:
        """As many at once as the executor takes, until the budget is spent."""
        with Workers(self.engine.executor.capacity) as workers:
            self.engine.progress = workers.watched(silent)
            for done in as_completed([workers.submit(work, item) for item in items]):
                with suppress(BudgetSpent):
                    done.result()

    def _finish_table(self, pair: Pair) -> None:
        """Each square is chosen by the outcome of the last, so a table's probes take turns."""
        self.engine.budget.spend(0)
        with self._mutex:
            for package in pair:
                extend_axis(self.atlas, package, self.registry)
        while at := next_square(table := self._table(pair)):
            self._measure(table, at)

    def _table(self, pair: Pair) -> Table:
        with self._mutex:
            return self.atlas.table(*pair)

    def _measure(self, table: Table, at: Position) -> None:
        self.engine.budget.spend(0)
        begun, used = time.monotonic(), cpu_seconds()
        measurement = measure_square(self.engine, self.registry, self.atlas, table, at, self._built)
        if (expected := table.grid.status(at)) != "unknown":
            measurement.expected = expected
        with self._mutex:
            self.atlas.add_measurement(table.library, table.partner, measurement)
            took = time.monotonic() - begun, cpu_seconds() - used
            self.measured.append(Measured(table.library, table.partner, measurement, *took))
            self.report(self.measured[-1])


@contextmanager
def surveying(
    atlas: Atlas,
    seconds: float,
    report: Callable[[Measured], None],
    where: Placement = HERE,
) -> Iterator[Survey]:
    """The logs go to reports/local/atlas, beside the atlas's folder."""
    work, budget = atlas.folder.parent / "reports/local/atlas", Budget(seconds=seconds)
    with tempfile.TemporaryDirectory(prefix="rlh-") as scratch:
        # The evidence is what resumes. This journal only saves locking the same thing twice.
        probes, journal = Path(scratch, "probes"), Journal(Path(scratch, "journal"))
        probes.mkdir()
        registry = Registry(Sources(probes), others=atlas.packages)
        # On one machine probes take turns, as each may have to free the last one's downloads.
        here = nullcontext(LocalExecutor(environment=linked_environment))
        with (
            open_executor(where, None, linked_environment) if where.on_ray else here as executor,
            Engine(work, probes, executor, journal, budget) as engine,
        ):
            yield Survey(atlas, engine, registry, report)


def next_square(table: Table) -> Position | None:
    """The next square on an edge, or else the next audit. None when the table is finished."""
    contemporaries = [
        max((index for index, one in enumerate(table.columns) if one.day <= row.day), default=0)
        for row in table.rows
    ]
    agreed = [one.status for one in table.measurements.values() if one.expected == one.status]
    seed = f"{table.library} {table.partner}"
    return next_on_edge(table.grid, contemporaries) or next_audit(table.grid, agreed, seed)


def closed_windows(before: Table, after: Table) -> list[ClosedWindow]:
    closed: dict[int, ClosedWindow] = {}
    for row, release in enumerate(after.rows):
        old = [before.status(release.version, one.version) for one in after.columns]
        known = [column for column, status in enumerate(old) if status != "unknown"]
        if not known or old[known[-1]] != "works":
            continue
        later = range(known[-1] + 1, len(after.columns))
        for column in [one for one in later if after.grid.status((row, one)) == "fails"][:1]:
            square = after.square((row, column), after.partner)
            window = ClosedWindow(after.library, [], after.partner, square.version, square.error)
            closed.setdefault(column, window).versions.append(release.version)
    return list(closed.values())
