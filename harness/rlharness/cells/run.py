"""Running one cell, for the command line, nox and pytest alike, or many of them at once."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Generator
from concurrent.futures import as_completed
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rlharness.cells.plan import Cell, smokes_of
from rlharness.cells.reuse import Records, Snapshot
from rlharness.execution.dry_run.assess import as_dry_run
from rlharness.execution.job import Executor, Job, make_job
from rlharness.execution.local import LocalExecutor, Slots, failed_start
from rlharness.execution.run import Ran, complete_result, run_job
from rlharness.locking.lockfiles import current_lock, stored_lock
from rlharness.locking.nearest import nearest_lock
from rlharness.model.errors import BadInput, HarnessError
from rlharness.model.interpreter import Interpreter
from rlharness.model.locks import Lock
from rlharness.model.progress import Progress, silent
from rlharness.model.results import CellResult, Shard
from rlharness.model.stacks import Stack
from rlharness.process.workers import Workers
from rlharness.registries.sources import Sources
from rlharness.system.files import digest_of
from rlharness.system.gpus import usable_gpus
from rlharness.system.stored import read_results

_UNFIT_GPU = ("gpu-too-old", "gpu-too-new", "driver-too-old")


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
    if result.reason in _UNFIT_GPU and isinstance(stack, Stack):
        fitting = _stacks_that_fit(cell)
        result.detail = f"{result.detail}. {fitting}" if fitting else result.detail
    if cell.dry_run_cards is not None:
        return as_dry_run(result, evidence.cuda, evidence.scrub)
    return result


def _stacks_that_fit(cell: Cell) -> str | None:
    """Those that run the same smoke on this machine's GPU, or else the same agent."""
    same_smoke, same_agent, framework = [], [], cell.smoke.name.partition("/")[0]
    for stack in cell.matrix.stacks.values():
        smokes = [x for x in smokes_of(cell.matrix, stack, "cuda") if x.name not in stack.expect]
        names = [x.name for x in smokes if x.agent and x.agent == cell.smoke.agent]
        has_smoke = any(x.name == cell.smoke.name for x in smokes)
        with suppress(HarnessError):
            if stack.cuda and (has_smoke or names) and (lock := stored_lock(stack, cell.target)):
                usable_gpus(stack.cuda.driver, lock.versions)
                same_smoke += [f"--stack {stack.id}"] * has_smoke
                same_agent += [f"{name} --stack {stack.id}" for name in names[:1]]
    same_agent.sort(key=lambda choice: not choice.startswith(framework))
    choices = [f"`{choice}`" for choice in (same_smoke or same_agent)[:3]]
    return f"This GPU fits {' or '.join(choices)}" if choices else None


def log_name(cell: Cell) -> str:
    """Relative to the output folder."""
    return f"logs/{cell.label.replace('/', '-').replace(' ', '_')}.log"


def _job(cell: Cell, progress: Progress) -> tuple[Job, Snapshot]:
    stack, target, is_dry = cell.stack, cell.target, cell.dry_run_cards is not None
    on: tuple[Stack, Lock] | Interpreter
    if isinstance(stack, Interpreter):
        on = stack
    else:
        if cell.device == "cuda" and not is_dry and not stack.lock_path(target).exists():
            usable_gpus(None, {})  # locking takes a while, and is in vain with no GPU
        on = stack, current_lock(stack, target, progress)
    before = Snapshot(cell)  # first, since the job takes a copy of a module's files
    job = make_job(cell.smoke, on, target, cell.matrix.folder, cell.seed, cell.control)
    if is_dry:
        job.target, job.dry_run_cards = target._replace(device="cpu"), cell.dry_run_cards
    return job, before


def run_cells(
    cells: list[Cell],
    out: Path,
    executor: Executor,
    watch: Callable[[Cell, str], None] = lambda cell, status: None,
) -> Generator[CellResult, None, None]:
    """Run cells and yield each result. Closing the iterator, as Ctrl-C does, ends the rest."""
    with Workers(executor.capacity) as pool:
        run = partial(run_cell, out=out, executor=executor)
        running = [
            pool.submit(run, cell, progress=pool.watched(partial(watch, cell)))
            for cell in in_running_order(cells)
        ]
        for future in as_completed(running):
            yield future.result()


def in_running_order(cells: list[Cell]) -> list[Cell]:
    """Stack by stack, the longest first, so that the cores finish together.

    A stack's first cell goes one stack early: it builds and compiles for the others meanwhile.
    A cell that needs the whole machine drains it first, so those come together, at the end.
    """
    seconds = expected_durations(cells)
    cells = sorted(cells, key=lambda c: (-seconds.of_stack[c.stack_id], -seconds.of_cell[c.key]))
    by_stack = defaultdict(list)
    for cell in cells:
        by_stack[cell.smoke.cores == "all", cell.stack_id].append(cell)
    ordered: list[Cell] = []
    followers: list[Cell] = []
    for _, (first, *others) in sorted(by_stack.items(), key=lambda item: item[0][0]):
        ordered += [*followers, first] if first.smoke.cores == "all" else [first, *followers]
        followers = others
    return ordered + followers


class Durations(NamedTuple):
    of_cell: dict[tuple[object, ...], float]  # by its key
    of_stack: dict[str, float]


def expected_durations(cells: list[Cell]) -> Durations:
    last = _last_durations(cells)
    usual = statistics.median(last.values()) if last else 1.0
    expected = Durations({}, defaultdict(float))
    for cell in cells:
        expected.of_cell[cell.key] = seconds = last.get(cell.key[:3], usual)
        expected.of_stack[cell.stack_id] += seconds
    return expected


def _last_durations(cells: list[Cell]) -> dict[tuple[str, ...], float]:
    """Seconds for each cell, from the committed run alone, so that all shards agree."""
    with suppress(BadInput):  # it may be absent, damaged, or a file of the project's own
        committed = read_results(cells[0].matrix.folder / "reports/results.json") if cells else None
        return {
            result.key[:3]: max(result.seconds.startup + result.seconds.train, 1.0)
            for result in (committed.cells if committed else ())
            if result.outcome != "not-run"
        }
    return {}


def cells_of_shard(cells: list[Cell], shard: Shard) -> list[Cell]:
    """A shard's cells. Whole stacks go, the longest first, to the shard with the least work."""
    work = expected_durations(cells).of_stack
    loads = [0.0] * shard.count
    ours = set()
    for stack in sorted(work, key=lambda stack: (-work[stack], stack)):
        lightest = loads.index(min(loads))
        loads[lightest] += work[stack]
        if lightest + 1 == shard.index:
            ours.add(stack)
    return [cell for cell in cells if cell.stack_id in ours]
