"""Running a smoke's process: gathering what it reports, and stopping it when it must stop."""

import math
import time
from collections.abc import Callable

from rlharness.execution.gpu_monitor import GpuMonitor
from rlharness.execution.job import Evidence, Fault
from rlharness.execution.launch import Launch
from rlharness.execution.log import Narrator, RunLog, command_line, ending
from rlharness.execution.training import Training
from rlharness.execution.written_logs import LogWatch, WrittenLogs
from rlharness.model.errors import CannotRun
from rlharness.model.progress import Progress
from rlharness.model.stacks import Smoke
from rlharness.process.supervised import Supervised
from rlharness.system.resources import out_of_memory_kills, scheduling

DEFAULT_STALL = 120
_CHECK_EVERY = 0.1
_LONGEST_COMPILE = 3600
_SAMPLES_IN_A_STALL = 20


def watch_run(
    smoke: Smoke,
    launch: Launch,
    logs: WrittenLogs,
    monitor: GpuMonitor | None,
    evidence: Evidence,
    log: RunLog,
    progress: Progress,
) -> None:
    """Run the command to its end, and fill in `evidence` with what it did."""
    training, clock, kills = evidence.training, _Clock(smoke), out_of_memory_kills()
    begun = checked = time.monotonic()
    last_seen, narrator = training.progress, Narrator(training)
    log.note(command_line(smoke, launch, evidence.scrub), *filter(None, [logs.space.note]))
    files, overlay = LogWatch(smoke, logs, training), logs.space.overlay
    variables = launch.variables | (monitor.variables if monitor else {})
    with Supervised(
        launch.command,
        variables=variables,
        folder=launch.folder,
        isolate=not smoke.network,
        overlay=(logs.space.project, overlay) if overlay else None,
    ) as process:
        if overlay and not process.has_overlay:
            raise CannotRun("system", "cannot give the run an overlay of the project")
        evidence.isolated = process.isolated
        for chunk in process.output(_CHECK_EVERY):
            if evidence.reached_run_for:  # what it prints as it is ended is no evidence
                continue
            lines, now = log.write(chunk), time.monotonic()
            training.read_output(smoke, lines, now - begun)
            if monitor:
                monitor.poll(lines, process.pids)
            if now - checked < _CHECK_EVERY:
                continue
            training.read_events(launch.events)
            files.look(now - begun)
            log.note(*narrator.news(now - begun))
            clock.tick(training.progress != last_seen, monitor.compiled_at if monitor else None)
            clock.allow_for_others(process.pids)
            progress("compile GPU kernels" if clock.is_compiling else _status(smoke, training))
            checked, last_seen = now, training.progress
            if evidence.stopped_for:
                continue
            if fault := _reason_to_stop(smoke, training, process, clock):
                evidence.stopped_for = fault
                log.write(f"\n[rlharness] stopped: {fault.detail}\n".encode())
                process.stop(dump_stacks=fault.reason == "hang")
            elif now - begun > (smoke.run_for or math.inf):
                evidence.reached_run_for = True
                log.write(f"\n[rlharness] stopped after {smoke.run_for:g} s\n".encode())
                files.stop(now - begun)
                process.stop(gently=bool(smoke.logs))  # writers flush their logs at the exit
    ended = time.monotonic()
    if smoke.metric or smoke.progress:  # the last line may have no newline
        training.read_output(smoke, log.write(b"\n"), ended - begun)
    training.read_events(launch.events, last=True)
    files.end(ended - begun, is_finished=process.exit_code == 0)
    log.note(*narrator.news(ended - begun, last=True))
    _note_the_end(log, process.exit_code, evidence)
    started = min(training.started_at or ended, ended) if smoke.module else begun
    evidence.seconds.startup = round(started - begun, 2)
    evidence.seconds.train = round(ended - started, 2)
    evidence.exit_code, evidence.gpu_use = process.exit_code, monitor.use() if monitor else None
    evidence.ran_out_of_memory = out_of_memory_kills() > kills


def _note_the_end(log: RunLog, exit_code: int | None, evidence: Evidence) -> None:
    """A run that was stopped has no exit code, and its log says why already."""
    if exit_code is not None or not (evidence.stopped_for or evidence.reached_run_for):
        log.note_at_end(ending(exit_code))


def _reason_to_stop(
    smoke: Smoke, training: Training, process: Supervised, clock: "_Clock"
) -> Fault | None:
    stall = clock.stall
    if training.garbled:
        return Fault("crash", training.garbled)
    if stall and clock.idle > stall:
        return Fault("hang", f"no progress for {stall:g} s, after {training.updates} updates")
    if clock.running > smoke.timeout:
        return Fault("hang", f"still running at its timeout of {smoke.timeout:g} s")
    if smoke.memory_gib and process.memory() > smoke.memory_gib * 2**30:
        return Fault("out-of-memory", f"it used more than its limit of {smoke.memory_gib:g} GiB")
    return None


def _status(smoke: Smoke, training: Training) -> str:
    latest = f"{training.returns[-1][1]:.4g}" if training.returns else None
    latest = f"{training.latest[1]:.4g}" if training.latest else latest
    if not smoke.module:
        return f"run, metric {latest}" if latest else "run"
    if training.started_at is None:
        return "import"
    return f"train, {training.updates} updates" + (f", return {latest}" if latest else "")


class _Clock:
    """A run's time, less any that the GPU's driver spends compiling kernels for it."""

    def __init__(self, smoke: Smoke) -> None:
        self.running = self.idle = self.compiling = 0.0
        self.is_compiling = False
        self.stall = smoke.stall or (DEFAULT_STALL if smoke.module else None)
        self._sample: tuple[float, dict[str, tuple[float, float]]] | None = None
        self._ticked_at = self._moved_at = time.monotonic()
        # One library's kernels can take minutes, during which the driver writes nothing.
        self._patience = min(5 * (smoke.stall or smoke.timeout), 600)

    def tick(self, has_moved: bool, compiled_at: float | None) -> None:
        now = time.monotonic()
        step, self._ticked_at = now - self._ticked_at, now
        if has_moved:
            self._moved_at = now
        self.is_compiling = (compiled_at or 0) > max(self._moved_at, now - self._patience)
        self.idle = 0 if has_moved or self.is_compiling else self.idle + step
        if not self.is_compiling:
            self.running += step
            return
        self.compiling += step
        if self.compiling > _LONGEST_COMPILE:
            raise CannotRun(
                "compiling",
                "after an hour the driver was still compiling this stack's kernels for this GPU. "
                "Those that it finished are kept, so run the cell again",
            )

    def allow_for_others(self, pids: Callable[[], list[int]]) -> None:
        """A run is not idle while other programs keep it from the cores."""
        now = time.monotonic()
        if not self.idle:
            self._sample = None
        since = now - self._sample[0] if self._sample else self.idle
        if not self.stall or since < self.stall / _SAMPLES_IN_A_STALL:
            return
        before, threads = self._sample[1] if self._sample else {}, scheduling(pids())
        self._sample = now, threads
        if both := before.keys() & threads.keys():
            ran = sum(threads[x][0] - before[x][0] for x in both)
            waited = max(threads[x][1] - before[x][1] for x in both)
            # Threads that keep a core busy between them may wait only for each other.
            self.idle -= max(min(waited, since - ran), 0)
