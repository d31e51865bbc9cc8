"""Seed tables: a cell on many seeds, and on as many frozen controls, with no second try."""

from dataclasses import replace
from pathlib import Path

from msgspec import structs

from rlharness.cells.changes import renewed
from rlharness.cells.plan import FROZEN, Cell
from rlharness.locking.lockfiles import current_lock
from rlharness.model.numbers import digest_of_numbers
from rlharness.model.results import (
    OVER_THRESHOLD,
    CellResult,
    Results,
    SeedRun,
    SeedTable,
    beat_threshold,
    has_not_learned,
)
from rlharness.model.stacks import Stack


def is_as_wanted(run: SeedRun | CellResult, *, is_control: bool) -> bool:
    return has_not_learned(run) if is_control else run.outcome == "pass"


def is_sound(table: SeedTable) -> bool:
    return all(is_as_wanted(run, is_control=False) for run in table.seeds) and all(
        is_as_wanted(run, is_control=True) for run in table.controls
    )


def table_for(cell: Cell, results: Results, out: Path) -> SeedTable:
    """The cell's table in `results`, less the runs whose inputs have changed."""
    if isinstance(cell.stack, Stack):
        current_lock(cell.stack, cell.target)  # a user's stack may have none yet
    empty = SeedTable(
        stack=cell.stack_id, smoke=cell.smoke.name, platform=cell.platform, device=cell.device
    )
    by_key = {one.key: one for one in results.seed_tables}
    table = renewed(by_key.get(empty.key, empty), cell, out)
    results.seed_tables = list((by_key | {table.key: table}).values())
    return table


def missing_runs(cell: Cell, table: SeedTable, seeds: int, controls: int) -> list[Cell]:
    """From the cell's own seed on. Seeds and controls alternate, so a part of a table has both."""
    done = {(run.seed, None) for run in table.seeds} | {(r.seed, FROZEN) for r in table.controls}
    return [
        replace(cell, seed=cell.seed + offset, control=control)
        for offset in range(max(seeds, controls))
        for control, count in ((None, seeds), (FROZEN, controls))
        if offset < count and (cell.seed + offset, control) not in done
    ]


def add_run(results: Results, result: CellResult) -> None:
    """A run that the machine prevented is left out, and so is tried again next time."""
    if result.outcome == "not-run":
        return
    key = result.stack, result.smoke, result.platform, result.device
    table = next(one for one in results.seed_tables if one.key == key)
    before, after = (
        None if value is None else float(f"{value:.6g}")
        for value in (result.return_before, result.return_after)
    )
    runs = table.controls if result.control else table.seeds
    reason = OVER_THRESHOLD if result.control and beat_threshold(result) else result.reason
    runs.append(SeedRun(result.seed, result.outcome, reason, before, after))
    runs.sort(key=lambda run: run.seed)
    if not result.control:
        table.digests[result.seed] = digest_of_numbers(result)
    table.finished = result.finished
    if result.threshold is not None:
        table.threshold = result.threshold


def sharing_compilations(cell: Cell, folder: Path) -> Cell:
    """Have JAX compile each program once for all seeds, which is most of a short smoke's time."""
    variables = {
        "JAX_COMPILATION_CACHE_DIR": str(folder / cell.stack_id),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    return replace(cell, smoke=structs.replace(cell.smoke, env=variables | cell.smoke.env))
