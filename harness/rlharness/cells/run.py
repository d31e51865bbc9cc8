"""The one function that runs a cell, for the command line, nox and pytest alike."""

from pathlib import Path

from rlharness.cells.plan import Cell
from rlharness.cells.reuse import Records, Snapshot
from rlharness.execution.job import Executor, Job, make_job
from rlharness.execution.local import LocalExecutor, failed_start
from rlharness.execution.run import Ran, complete_result, run_job
from rlharness.execution.slots import Slots
from rlharness.locking.lockfiles import current_lock
from rlharness.locking.nearest import nearest_lock
from rlharness.model.errors import HarnessError
from rlharness.model.interpreter import Interpreter
from rlharness.model.locks import Lock
from rlharness.model.progress import Progress, silent
from rlharness.model.results import CellResult
from rlharness.model.stacks import Stack
from rlharness.registries.sources import Sources
from rlharness.system.files import digest_of
from rlharness.system.gpus import usable_gpus


def run_cell(
    cell: Cell,
    out: Path,
    *,
    slots: Slots | None = None,
    progress: Progress = silent,
    executor: Executor | None = None,
) -> CellResult:
    """Lock, build, train, judge and diagnose. The log goes under `out`. No failure is raised.

    Without an `executor` the cell runs on this machine, where it waits for its `slots`.
    """
    planned, stack, before = cell.unfinished(), cell.stack, None
    planned.log = log_name(cell)
    log, expected = out / planned.log, cell.matrix.rule(cell.expect) if cell.expect else None
    try:
        job, before = _job(cell, progress)
    except (HarnessError, OSError) as error:
        sources = Sources.of(stack, cell.device) if isinstance(stack, Stack) else None
        failed = failed_start(error, cell.smoke, cell.target, cell.matrix.folder, sources, log)
        ran = Ran(cell.smoke, failed, expected)
    else:
        ran = run_job(job, executor or LocalExecutor(slots), log, progress, expected)
    result, evidence = complete_result(planned, ran), ran.evidence
    if before and before.inputs and evidence.python:
        result.fingerprint = digest_of(before.inputs)
        Records(out).add(cell.run_key, result.finished, before, evidence.accesses)
    if isinstance(stack, Interpreter):
        result.nearest_lock = nearest_lock(cell.matrix, stack.packages, stack.version, cell.device)
    if result.outcome in ("fail", "known-bad"):
        cell.matrix.rulebook.add_findings(result, evidence.log, evidence.scrub, cell.matrix.rules)
    return result


def log_name(cell: Cell) -> str:
    """Relative to the output folder."""
    return f"logs/{cell.label.replace('/', '-').replace(' ', '_')}.log"


def _job(cell: Cell, progress: Progress) -> tuple[Job, Snapshot]:
    stack, target = cell.stack, cell.target
    on: tuple[Stack, Lock] | Interpreter
    if isinstance(stack, Interpreter):
        on = stack
    else:
        if cell.device == "cuda" and not stack.lock_path(target).exists():
            usable_gpus(None, {})  # locking takes a while, and is in vain with no GPU
        on = stack, current_lock(stack, target, progress)
    before = Snapshot(cell)  # first, since the job takes a copy of a module's files
    return make_job(cell.smoke, on, target, cell.matrix.folder, cell.seed, cell.control), before
