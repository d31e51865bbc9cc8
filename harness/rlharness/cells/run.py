"""The one function that runs a cell, for the command line, nox and pytest alike."""

import errno
import sys
import tempfile
import time
from contextlib import ExitStack, nullcontext
from datetime import UTC, datetime
from pathlib import Path

from rlharness.cells import hardware, judge
from rlharness.cells.fingerprint import fingerprint
from rlharness.cells.gpus import Gpu, usable_gpus
from rlharness.cells.log import CellLog
from rlharness.cells.plan import Cell
from rlharness.cells.slots import Slots
from rlharness.cells.staging import stage
from rlharness.cells.supervise import Fault, Observation, supervise
from rlharness.doctor.logs import Failure, read_log
from rlharness.errors import BadInput, BuildFailed, CannotRun
from rlharness.matrix.model import Stack
from rlharness.paths import cache_folder
from rlharness.privacy import Scrubber
from rlharness.progress import Progress, silent
from rlharness.results import AppliedPatch, CellResult
from rlharness.stacks.environments import environment
from rlharness.stacks.failures import DISK_FULL, disk_full
from rlharness.stacks.host import require_supported_platform
from rlharness.stacks.interpreter import Interpreter
from rlharness.stacks.locks import current_lock
from rlharness.stacks.nearest import nearest_lock
from rlharness.stacks.uv import Sources

MOST_CURVE_POINTS = 200


def run_cell(
    cell: Cell, out: Path, *, slots: Slots | None = None, progress: Progress = silent
) -> CellResult:
    """Build, train and judge. The log goes under `out`. No fault of the cell is raised."""
    attempt = _Attempt(cell, slots, progress)
    result = attempt.result
    result.log = f"logs/{cell.label.replace('/', '-').replace(' ', '_')}.log"
    with CellLog(out / result.log, attempt.scrub) as log:
        try:
            attempt.run(log)
        except (BuildFailed, BadInput) as error:
            log.write(f"{getattr(error, 'output', '')}\n[rlharness] {error}\n".encode())
            attempt.conclude(Fault("build", str(error)), log.text, None)
        except (CannotRun, OSError) as error:
            obstacle = error if isinstance(error, CannotRun) else _obstacle(error)
            result.reason, result.detail = obstacle.reason, attempt.scrub(str(obstacle))
            log.write(f"[rlharness] not run: {obstacle}\n".encode())
    seconds = result.seconds
    seconds.total = round(seconds.build + seconds.startup + seconds.train, 2)
    result.finished = datetime.now(UTC).replace(microsecond=0)
    return result


def _cause_of_death(log: str) -> Failure | None:
    """The log is whole, so a real traceback outranks a line that only mentions an error."""
    failures = [failure for failure in read_log(log).failures if not failure.is_harmless]
    return min(failures, key=lambda failure: not failure.frames, default=None)


def _obstacle(error: OSError) -> CannotRun:
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return disk_full()
    if error.errno in (errno.EROFS, errno.EACCES):
        return CannotRun("read-only", f"{error}; if that is the cache, set RLHARNESS_CACHE")
    return CannotRun("system", str(error))


class _Attempt:
    """One cell's run. Its result is filled in as facts are seen, so a failure keeps them."""

    def __init__(self, cell: Cell, slots: Slots | None, progress: Progress) -> None:
        self.cell, self.slots, self.progress = cell, slots, progress
        self.scrub = Scrubber({cell.matrix.folder: "<project>", cache_folder(): "<cache>"})
        self.result = cell.unfinished()
        self.result.hardware = hardware.describe(None)

    def run(self, log: CellLog) -> None:
        cell, result = self.cell, self.result
        gpus = self._check_machine()
        with ExitStack() as held:
            interpreter = self._interpreter(held)
            result.python, result.packages = interpreter.version, interpreter.packages
            result.fingerprint = fingerprint(cell)
            slot = held.enter_context(
                self.slots.take(cell.smoke, self.progress) if self.slots else nullcontext(0)
            )
            gpu = gpus[slot % len(gpus)] if gpus else None
            result.hardware = hardware.describe(gpu)
            scratch = Path(held.enter_context(_scratch_folder()))
            self.scrub.learn({interpreter.prefix: "<env>", scratch: "<scratch>"}, result.packages)
            seen = supervise(cell.smoke, stage(cell, interpreter, gpu, scratch), log, self.progress)
        self._record(seen)
        cause = _cause_of_death(seen.log) if seen.exit_code != 0 else None
        if cause and DISK_FULL.search(cause.line):
            raise disk_full()
        fault = judge.find_fault(cell.smoke, cell.device, seen, cause)
        result.proof = None if fault else judge.proof_of(cell.smoke, seen.evidence)
        self.conclude(fault, seen.log, cause)

    def _check_machine(self) -> list[Gpu]:
        stack, least_driver = self.cell.stack, None
        if isinstance(stack, Stack):
            require_supported_platform(stack.glibc)
            least_driver = stack.cuda.driver if stack.cuda else None
        elif sys.platform == "win32":
            require_supported_platform("2.28")
        return usable_gpus(least_driver) if self.cell.device == "cuda" else []

    def _interpreter(self, held: ExitStack) -> Interpreter:
        cell, stack, result = self.cell, self.cell.stack, self.result
        if isinstance(stack, Interpreter):
            result.nearest_lock = nearest_lock(
                cell.matrix, stack.packages, stack.version, cell.device
            )
            return stack
        begun = time.monotonic()
        try:
            lock = current_lock(stack, cell.device, self.progress)
            result.lock_sha256 = lock.sha256
            result.patches = [AppliedPatch(file=p.file, reason=p.reason) for p in lock.patches]
            return held.enter_context(
                environment(lock, Sources.of(stack, cell.device), self.progress)
            )
        finally:
            result.seconds.build = round(time.monotonic() - begun, 2)

    def _record(self, seen: Observation) -> None:
        result, evidence, metric = self.result, seen.evidence, self.cell.smoke.metric
        result.isolated, result.updates = seen.isolated, evidence.updates
        result.seconds.startup, result.seconds.train = round(seen.startup, 2), round(seen.train, 2)
        result.threshold = evidence.threshold
        if metric:
            result.threshold = metric.at_most if metric.at_least is None else metric.at_least
        if returns := evidence.returns:
            result.return_before = returns[0][1]
            result.return_after = returns[-1][1] if metric or len(returns) > 1 else None
            result.curve = [*returns[: -1 : len(returns) // MOST_CURVE_POINTS + 1], returns[-1]]

    def conclude(self, fault: Fault | None, log: str, cause: Failure | None) -> None:
        cell, result = self.cell, self.result
        expected = cell.matrix.rule(cell.expect) if cell.expect else None
        result.outcome = judge.outcome_of(fault, expected, log, cause)
        if fault is None:
            result.reason = result.detail = None
            return
        from rlharness.doctor.diagnose import diagnose

        result.reason, result.detail = fault.reason, self.scrub(fault.detail)[:2000]
        result.traceback = self.scrub(cause.traceback)[-20_000:] if cause else None
        # A run that only learned too little has no error to diagnose.
        if cause or fault.reason not in ("no-learning", "not-finite"):
            result.findings = diagnose(log, result.packages, result.python)[:3]
        for finding in result.findings:
            finding.explanation = self.scrub(finding.explanation)
        if result.outcome == "known-bad":
            result.rule = cell.expect
        elif result.findings:
            result.rule = result.findings[0].rule


def _scratch_folder() -> tempfile.TemporaryDirectory[str]:
    """Short, because Ray puts sockets in it, and a socket's path has 107 bytes at most."""
    parent = tempfile.gettempdir() if len(tempfile.gettempdir()) <= 16 else "/tmp"
    return tempfile.TemporaryDirectory(prefix="rlh-", dir=parent, ignore_cleanup_errors=True)
