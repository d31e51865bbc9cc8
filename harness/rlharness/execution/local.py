"""The executor that runs jobs on this machine, and shares its cores between them."""

import errno
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from rlharness.environments.cached import cached_environment
from rlharness.execution.accesses import read_accesses
from rlharness.execution.dry_run.observe import observe_training, stage_watcher
from rlharness.execution.gpu_monitor import GpuMonitor
from rlharness.execution.job import Evidence, Job
from rlharness.execution.launch import prepare_launch
from rlharness.execution.log import RunLog
from rlharness.execution.numerics import read_numerics
from rlharness.execution.watch import watch_run
from rlharness.execution.workspace import keep_out_folder, workspace_for
from rlharness.execution.written_logs import WrittenLogs
from rlharness.model.errors import BuildFailed, CannotRun, HarnessError
from rlharness.model.interpreter import Interpreter
from rlharness.model.locks import Lock
from rlharness.model.progress import Progress, silent
from rlharness.model.stacks import Smoke
from rlharness.model.targets import DEFAULT_GLIBC, DEFAULT_PLATFORM, Target
from rlharness.registries.faults import disk_full
from rlharness.registries.sources import Sources
from rlharness.system.cache import cache_folder, locked, try_lock
from rlharness.system.gpus import Gpu, reserve_gpu, usable_gpus
from rlharness.system.host import describe_hardware, require_platform
from rlharness.system.output import RUNS_FILES
from rlharness.system.privacy import Scrubber
from rlharness.system.resources import default_jobs


@dataclass(frozen=True)
class Slots:
    folder: Path
    count: int

    @contextmanager
    def take(self, smoke: Smoke, progress: Progress) -> Iterator[None]:
        """Wait for as many cores as the smoke declares, and hold them until the block ends."""
        needed = self.count if smoke.cores == "all" else min(smoke.cores, self.count)
        taken: list[int] = []
        with ExitStack() as held:
            # One at a time gathers slots, so small cells cannot starve a large one.
            with locked(self.folder / "queue", "a free core", progress):
                while True:
                    for number in range(self.count):
                        if len(taken) < needed and self._try(number, held):
                            taken.append(number)
                    if len(taken) == needed:
                        break
                    progress("wait for a free core")
                    time.sleep(0.05)
            yield

    def _try(self, number: int, held: ExitStack) -> bool:
        with ExitStack() as attempt:
            if free := attempt.enter_context(try_lock(self.folder / str(number))):
                held.push(attempt.pop_all())
            return free


Environment = Callable[[Lock, Sources, Progress], AbstractContextManager[Interpreter]]


@dataclass(frozen=True)
class LocalExecutor:
    """Runs jobs here. With `slots`, each waits until the cores that it declares are free."""

    slots: Slots | None = None
    environment: Environment = cached_environment
    shares_project: bool = True  # False if each job comes with a copy of its own

    @property
    def capacity(self) -> int:
        # One more than the cores builds the next environment while the last ones train.
        return self.slots.count + 1 if self.slots else 1

    def run(self, job: Job, log: Path, progress: Progress = silent) -> Evidence:
        evidence = _start_evidence(job.smoke, job.target, job.project, job.sources)
        evidence.lock = job.lock
        with RunLog(log, evidence.scrub) as output:
            try:
                self._run(job, evidence, output, log.with_suffix(RUNS_FILES), progress)
            except (HarnessError, OSError) as error:
                _record_error(error, evidence, output)
            evidence.log = output.text
        return evidence

    def _run(
        self, job: Job, evidence: Evidence, log: RunLog, kept: Path, progress: Progress
    ) -> None:
        gpus = _check_machine(job)
        with ExitStack() as held:
            begun = time.monotonic()
            try:
                interpreter = self._interpreter(job, held, progress)
            finally:
                evidence.seconds.build = round(time.monotonic() - begun, 2)
            evidence.python, evidence.packages = interpreter.version, interpreter.packages
            if self.slots:
                held.enter_context(self.slots.take(job.smoke, progress))
            gpu = held.enter_context(reserve_gpu(gpus, progress)) if gpus else None
            evidence.hardware = describe_hardware(gpu)
            scratch = Path(held.enter_context(_scratch_folder()))
            labels = {interpreter.prefix: "<env>", scratch: "<scratch>"}
            evidence.scrub.learn(labels, interpreter.packages)
            monitor = GpuMonitor(gpu, interpreter.packages, scratch) if gpu else None
            launch = prepare_launch(job, interpreter, gpu, scratch)
            held.callback(keep_out_folder, scratch / "out", kept)
            space = held.enter_context(
                workspace_for(job, evidence, progress, is_shared=self.shares_project)
            )
            logs = WrittenLogs(job.smoke.logs, job.seed, space, scratch)
            if job.dry_run_cards is not None:
                stage_watcher(scratch, launch.variables)
            watch_run(job.smoke, launch, logs, monitor, evidence, log, progress)
            evidence.numerics = read_numerics(scratch, launch.variables, evidence.scrub)
            evidence.accesses = read_accesses(scratch)
            if (cards := job.dry_run_cards) is not None:
                evidence.cuda = observe_training(
                    scratch, interpreter, launch.variables, cards, log, progress
                )

    def _interpreter(self, job: Job, held: ExitStack, progress: Progress) -> Interpreter:
        if job.interpreter:
            return job.interpreter
        assert job.lock and job.sources
        return held.enter_context(self.environment(job.lock, job.sources, progress))


@contextmanager
def local_executor(cores: int | None = None) -> Iterator[LocalExecutor]:
    """An executor whose jobs share `cores`, or else all the cores that there is memory for."""
    with tempfile.TemporaryDirectory(prefix="rlh-") as folder:
        yield LocalExecutor(Slots(Path(folder), cores or default_jobs()))


def _start_evidence(
    smoke: Smoke, target: Target, project: Path, sources: Sources | None
) -> Evidence:
    """The evidence of a job that has not begun."""
    urls = [*sources.indexes, *sources.find_links, *sources.direct_urls] if sources else []
    labels = {project: "<project>", cache_folder(): "<cache>"}
    scrub = Scrubber(labels, smoke.env, urls)
    return Evidence(target=target, scrub=scrub, hardware=describe_hardware(None))


def failed_start(
    error: HarnessError | OSError,
    smoke: Smoke,
    target: Target,
    project: Path,
    sources: Sources | None,
    log: Path,
) -> Evidence:
    """The evidence of a job that `error` kept from beginning. Its log holds just the error."""
    evidence = _start_evidence(smoke, target, project, sources)
    with RunLog(log, evidence.scrub) as output:
        _record_error(error, evidence, output)
    return evidence


def _record_error(error: HarnessError | OSError, evidence: Evidence, log: RunLog) -> None:
    evidence.error = error if isinstance(error, HarnessError) else _machine_fault(error)
    output = f"{error.output}\n" if isinstance(error, BuildFailed) else ""
    log.write(f"{output}[rlharness] {evidence.error}\n".encode())
    evidence.log = log.text


def _machine_fault(error: OSError) -> CannotRun:
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return disk_full()
    if error.errno in (errno.EROFS, errno.EACCES):
        return CannotRun("read-only", f"{error}; if that is the cache, set RLHARNESS_CACHE")
    return CannotRun("system", str(error))


def _check_machine(job: Job) -> list[Gpu]:
    """The GPUs that the job may use. An unfit machine is found before anything is downloaded."""
    if job.lock:
        require_platform(job.lock.platform, job.lock.glibc)
    elif sys.platform == "win32":
        require_platform(DEFAULT_PLATFORM, DEFAULT_GLIBC)
    if job.target.device == "cpu":
        return []
    packages = job.interpreter.packages if job.interpreter else {}
    return usable_gpus(job.minimum_driver, job.lock.versions if job.lock else packages)


def _scratch_folder() -> tempfile.TemporaryDirectory[str]:
    """A folder with a short path: Ray puts sockets in it, whose paths have 107 bytes at most."""
    parent = tempfile.gettempdir() if len(tempfile.gettempdir()) <= 16 else "/tmp"
    return tempfile.TemporaryDirectory(prefix="rlh-", dir=parent, ignore_cleanup_errors=True)
