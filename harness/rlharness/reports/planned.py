"""The cells that a matrix plans, so that a report can say which of them were never run."""

from contextlib import suppress

from msgspec.structs import asdict, replace

from rlharness.cells.plan import Cell, smokes_of
from rlharness.locking.lockfiles import in_locking_order, stored_lock
from rlharness.matrix.model import Matrix
from rlharness.model.errors import BadInput
from rlharness.model.results import AppliedPatch, CellResult, Results
from rlharness.model.stacks import Stack
from rlharness.model.targets import Target
from rlharness.reports.versions import is_external

ABSENT = "the matrix plans this cell, and these results hold no run of it"


def planned_runs(matrix: Matrix, results: Results) -> list[CellResult]:
    """A `not-run` for each planned cell, with its lock's hash and versions.

    There are none if the results are another matrix's.
    """
    if not is_matrix_of(matrix, results):
        return []
    planned = []
    for stack, target in in_locking_order(matrix, [], writing=False):
        platform, device = target
        runs = [
            Cell(matrix=matrix, stack=stack, smoke=smoke, platform=platform, device=device)
            for smoke in smokes_of(matrix, stack, device)
        ]
        planned += _as_locked([cell.unfinished() for cell in runs], stack, target)
    return planned


def is_matrix_of(matrix: Matrix, results: Results) -> bool:
    """Whether it plans most of what was run. A stack or a smoke may have been dropped since."""
    held = {(run.stack, run.smoke) for run in results.cells if not is_external(run)}
    known = {(stack.id, smoke) for stack in matrix.stacks.values() for smoke in stack.smokes}
    return 2 * len(held & known) > len(held)


def _as_locked(runs: list[CellResult], stack: Stack, target: Target) -> list[CellResult]:
    runs = [replace(run, reason=None, detail=ABSENT) for run in runs]
    with suppress(BadInput):  # a damaged lock is for `rlharness lock` to complain of
        if runs and (lock := stored_lock(stack, target)):
            digest, packages = lock.sha256, lock.versions
            patches = [AppliedPatch(**asdict(patch)) for patch in lock.patches]
            for run in runs:
                run.lock_sha256, run.python, run.packages = digest, lock.python, packages
                run.patches = patches
    return runs
