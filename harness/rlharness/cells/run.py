"""The one function that runs a cell, for the command line, nox and pytest alike."""

import errno
import sys
import tempfile
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

from rlharness.cells import hardware, judge
from rlharness.cells.fingerprint import digest_of, inputs_of, record_inputs
from rlharness.cells.gpu_monitor import GpuMonitor
from rlharness.cells.gpus import Gpu, reserve_gpu, usable_gpus
from rlharness.cells.log import CellLog
from rlharness.cells.metrics import read_number
from rlharness.cells.plan import Cell
from rlharness.cells.slots import Slots
from rlharness.cells.staging import NotInStack, stage
from rlharness.cells.supervise import Fault, Observation, supervise
from rlharness.doctor.logs import Failure, read_log
from rlharness.doctor.rules import load_rules
from rlharness.errors import BadInput, BuildFailed, CannotRun
from rlharness.matrix.model import Stack
from rlharness.paths import cache_folder
from rlharness.privacy import Scrubber
from rlharness.progress import Progress, silent
from rlharness.results import AppliedPatch, CellResult
from rlharness.stacks.environments import environment
from rlharness.stacks.failures import DISK_FULL, disk_full
from rlharness.stacks.host import out_of_memory_kills, require_supported_platform, usable_memory
from rlharness.stacks.interpreter import Interpreter
from rlharness.stacks.locks import current_lock, stored_lock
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
            attempt.run(log, out)
        except NotInStack as error:
            log.write(f"[rlharness] {error}\n".encode())
            attempt.conclude(Fault("crash", str(error)), log.text, None)
        except BuildFailed as error:
            log.write(f"{error.output}\n[rlharness] {error}\n".encode())
            attempt.conclude(Fault("build", str(error)), log.text, None)
        except (CannotRun, BadInput, OSError) as error:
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


def _obstacle(error: BadInput | OSError) -> CannotRun:
    if isinstance(error, BadInput):
        return CannotRun("bad-input", str(error))
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return disk_full()
    if error.errno in (errno.EROFS, errno.EACCES):
        return CannotRun("read-only", f"{error}; if that is the cache, set RLHARNESS_CACHE")
    return CannotRun("system", str(error))


class _Attempt:
    """One cell's run. Its result is filled in as facts are seen, so a failure keeps them."""

    def __init__(self, cell: Cell, slots: Slots | None, progress: Progress) -> None:
        self.cell, self.slots, self.progress = cell, slots, progress
        places = {cell.matrix.folder: "<project>", cache_folder(): "<cache>"}
        urls = []
        if isinstance(cell.stack, Stack):
            sources = Sources.of(cell.stack, cell.device)
            urls = [*sources.indexes, *sources.find_links, *sources.direct_urls]
        self.scrub = Scrubber(places, cell.smoke.env, urls)
        self.result = cell.unfinished()
        self.result.hardware = hardware.describe(None)

    def run(self, log: CellLog, out: Path) -> None:
        cell, result = self.cell, self.result
        gpus = self._check_machine()
        with ExitStack() as held:
            interpreter = self._interpreter(held)
            result.python, result.packages = interpreter.version, interpreter.packages
            if self.slots:
                held.enter_context(self.slots.take(cell.smoke, self.progress))
            gpu = held.enter_context(reserve_gpu(gpus, self.progress)) if gpus else None
            inputs = inputs_of(cell)
            result.fingerprint = digest_of(inputs) if inputs else None
            result.hardware = hardware.describe(gpu)
            scratch = Path(held.enter_context(_scratch_folder()))
            self.scrub.learn({interpreter.prefix: "<env>", scratch: "<scratch>"}, result.packages)
            kernels = cache_folder() / "downloads" / "gpu-kernels" / digest_of(result.packages)
            monitor = GpuMonitor(gpu, kernels, scratch) if gpu else None
            launch, kills = stage(cell, interpreter, gpu, scratch), out_of_memory_kills()
            seen = supervise(cell.smoke, launch, log, monitor, self.progress)
        if inputs and not cell.smoke.module:
            record_inputs(cell, inputs, out)
        self._record(seen)
        cause = _cause_of_death(seen.log) if seen.exit_code != 0 else None
        if cause and DISK_FULL.search(cause.line):
            raise disk_full()
        fault = judge.find_fault(cell.smoke, cell.device, seen, cause, result.packages)
        if fault and fault.reason in ("crash", "hang") and out_of_memory_kills() > kills:
            raise CannotRun(
                "not-enough-memory",
                f"the system killed a process when its {usable_memory() / 2**30:.1f} GiB of memory "
                "ran out: ask for more memory, or run fewer cells at once with --jobs",
            )
        result.device_check = judge.device_check(seen)
        result.proof = None if fault else judge.proof_of(cell.smoke, seen.evidence)
        self.conclude(fault, seen.log, cause)

    def _check_machine(self) -> list[Gpu]:
        stack, least_driver = self.cell.stack, None
        if isinstance(stack, Stack):
            require_supported_platform(stack.glibc)
            least_driver = stack.cuda.driver if stack.cuda else None
        elif sys.platform == "win32":
            require_supported_platform("2.28")
        if self.cell.device == "cpu":
            return []
        if isinstance(stack, Interpreter):
            return usable_gpus(None, stack.packages)
        if stored_lock(stack, "cuda") is None:
            usable_gpus(least_driver, {})  # before locking downloads anything
        return usable_gpus(least_driver, current_lock(stack, "cuda", self.progress).versions)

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
        if metric and read_number(evidence.last_metric or "") is None:
            result.return_after = None

    def conclude(self, fault: Fault | None, log: str, cause: Failure | None) -> None:
        cell, result = self.cell, self.result
        expected = cell.matrix.rule(cell.expect) if cell.expect else None
        result.outcome = judge.outcome_of(fault, expected, log, cause)
        if fault is None:
            result.reason = result.detail = None
            return
        from rlharness.doctor.diagnose import diagnose_run

        result.reason, result.detail = fault.reason, self.scrub(fault.detail)[:2000]
        result.traceback = self.scrub(cause.traceback)[-20_000:] if cause else None
        # A run that only learned too little has no error to diagnose.
        if cause or fault.reason not in ("no-learning", "not-finite"):
            rules = (load_rules() | cell.matrix.own_rules).values()
            result.findings = diagnose_run(log, fault.detail, result.packages, result.python, rules)
        for finding in result.findings:
            finding.explanation = self.scrub(finding.explanation)
        if result.outcome == "known-bad":
            result.rule = cell.expect
        elif result.findings and result.findings[0].explains:
            result.rule = result.findings[0].rule


def _scratch_folder() -> tempfile.TemporaryDirectory[str]:
    """Short, because Ray puts sockets in it, and a socket's path has 107 bytes at most."""
    parent = tempfile.gettempdir() if len(tempfile.gettempdir()) <= 16 else "/tmp"
    return tempfile.TemporaryDirectory(prefix="rlh-", dir=parent, ignore_cleanup_errors=True)
