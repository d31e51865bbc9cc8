"""What every format shows, worked out once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rlharness.model.changes import ChangesBetween, none_known
from rlharness.model.results import CellResult, Results, SeedRun, SeedTable, Shard, casts_doubt
from rlharness.reports import checkpoints
from rlharness.reports.cells import (
    UNEXPECTED,
    Cell,
    Status,
    cause,
    count_statuses,
    group_cells,
    in_words,
    is_unwanted,
    last_finish,
)
from rlharness.reports.changes import Comparison, compare
from rlharness.reports.coverage import Coverage, cover, describe_missing, missing_shards
from rlharness.reports.dry_runs import DryRunRow, dry_run_rows
from rlharness.reports.grid import Table, build_tables
from rlharness.reports.newest import Answer, newest_working
from rlharness.reports.numbers import Numbers, group_by_numbers
from rlharness.reports.seeds import PassRate, pass_rates
from rlharness.reports.text import counted


@dataclass(frozen=True)
class Report:
    cells: list[Cell]  # those that the results hold
    absent: list[Cell]  # and those that only the matrix has
    planned: Sequence[CellResult]
    tables: list[Table]
    answers: list[Answer]
    coverage: list[Coverage]
    comparison: Comparison | None
    missing: list[Shard]
    seed_tables: list[SeedTable]
    rates: list[PassRate]
    numbers: list[Numbers]
    pair_tables: list[checkpoints.PairTable]
    finished: str

    @classmethod
    def of(
        cls,
        results: Results,
        against: Results | None = None,
        planned: Sequence[CellResult] = (),
        changes_between: ChangesBetween = none_known,
    ) -> "Report":
        every = group_cells(results.cells, planned)
        cells, answers = [cell for cell in every if not cell.is_absent], newest_working(every)
        return cls(
            cells=cells,
            absent=[cell for cell in every if cell.is_absent],
            planned=planned,
            tables=build_tables(cells),
            answers=answers,
            coverage=cover(every, results.seed_tables, results.checkpoints),
            comparison=None
            if against is None
            else compare(results, cells, answers, against, changes_between),
            missing=missing_shards([results]),
            seed_tables=results.seed_tables,
            rates=pass_rates(cells, results.seed_tables),
            numbers=group_by_numbers(cells),
            pair_tables=checkpoints.build_pair_tables(results.checkpoints, cells),
            finished=last_finish(results),
        )

    @property
    def exit_code(self) -> int:
        """No matrix says which checkpoints are expected to load, so those do not count."""
        runs: list[tuple[CellResult | SeedRun, bool]] = []
        runs += [(run, bool(run.control)) for cell in self.cells for run in cell.runs]
        for table in self.seed_tables:
            runs += [(run, False) for run in table.seeds] + [(run, True) for run in table.controls]
        if any(is_unwanted(run, is_control=is_control) for run, is_control in runs):
            return 1
        asked = [run for run, _ in runs if not (isinstance(run, CellResult) and run.is_dry_run)]
        return 3 if self.missing or any(run.outcome == "not-run" for run in asked) else 0

    @property
    def counts(self) -> dict[Status, int]:
        """Of the locked stacks alone."""
        return count_statuses(cell for cell in self.cells if not cell.external)

    @property
    def external_counts(self) -> dict[Status, int]:
        return count_statuses(cell for cell in self.cells if cell.external)

    @property
    def scope(self) -> str:
        locked = [cell for cell in self.cells if not cell.external]
        stacks = {cell.stack for cell in locked}
        return f"{counted(len(locked), 'cell')} on {counted(len(stacks), 'stack')}"

    @property
    def seed_summary(self) -> str:
        if not (tables := [rate for rate in self.rates if rate.is_table]):
            return ""
        passed, total = sum(rate.passed for rate in tables), sum(rate.total for rate in tables)
        return f"{counted(len(tables), 'cell')} on many seeds: {passed:,} of {total:,} passed."

    @property
    def summary(self) -> str:
        parts = ((self.scope, self.counts), ("Outside any lock", self.external_counts))
        sentences = [f"{scope}: {in_words(counts)}." for scope, counts in parts if counts]
        if rows := self.dry_runs:
            passed = sum(row.found.passed for row in rows)
            sentences.append(f"{counted(len(rows), 'dry run')} with no GPU: {passed:,} passed.")
        sentences += [checkpoints.summary(self.pair_tables)] if self.pair_tables else []
        return " ".join(filter(None, [*sentences, self.seed_summary])) or "No cells."

    @property
    def not_run(self) -> str:
        """What the matrix plans beyond these results."""
        counts = ((sum(c.is_absent for c in one.cells), one.title) for one in self.coverage)
        parts = [f"{counted(count, 'cell')} for {title}" for count, title in counts if count]
        return f"Planned, but not run: {', '.join(parts)}." if parts else ""

    @property
    def other_locks(self) -> str:
        """`rlharness env` builds the matrix's lock, of which such results say nothing."""
        locks = {(x.stack, x.target): x.lock_sha256 for x in self.planned if x.lock_sha256}
        names = [
            f"{cell.stack} ({cell.target})"
            for cell in self.cells
            for run in cell.seeds
            if (run.outcome != "not-run" or run.is_dry_run) and run.lock_sha256
            if locks.get((run.stack, run.target), run.lock_sha256) != run.lock_sha256
        ]
        listed = ", ".join(dict.fromkeys(names))
        return listed and f"Run on another lock than the one that the matrix has now: {listed}."

    @property
    def has_passing_control(self) -> bool:
        of_cells = (casts_doubt(run) for cell in self.cells for run in cell.controls)
        return any(of_cells) or any(rate.controls_passed for rate in self.rates)

    @property
    def incomplete(self) -> str:
        return describe_missing(self.missing)

    @property
    def unexpected(self) -> list[Cell]:
        failed = {row.cell.key for row in self.dry_runs if not row.found.passed}
        return [
            cell
            for cell in self.cells
            if cell.status in UNEXPECTED or (cell.key in failed and not cell.was_run)
        ]

    @property
    def dry_runs(self) -> list[DryRunRow]:
        return dry_run_rows(self.cells)

    @property
    def warnings(self) -> list[tuple[Cell | PassRate, str]]:
        """What went wrong without failing a cell: in its controls, its seeds or its seed table."""
        found: list[tuple[Cell | PassRate, str]] = [
            (cell, f"seed {run.seed}: {cause(run)}")
            for cell in self.cells
            for run in cell.controls
            if is_unwanted(run, is_control=True)
        ]
        for rate in self.rates:
            texts = [rate.warning, *(_table_troubles(rate) if rate.is_table else ())]
            found += [(rate, text) for text in texts if text]
        return found


def _table_troubles(rate: PassRate) -> Iterator[str]:
    if rate.failing:
        yield f"only {rate.count} passed in its seed table. Failing seeds: {rate.failing}"
    unwanted = sum(is_unwanted(run, is_control=True) for run in rate.controls)
    if others := unwanted - rate.controls_passed:
        yield f"{counted(others, 'control')} of its seed table showed nothing"
