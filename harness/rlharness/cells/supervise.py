"""Running one smoke: gathering what it reports, and stopping it when it must be stopped."""

import math
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from rlharness.cells.evidence import Evidence
from rlharness.cells.gpu_monitor import GpuMonitor, GpuUse
from rlharness.cells.log import CellLog
from rlharness.cells.staging import Launch
from rlharness.doctor.lines import without_colour
from rlharness.errors import CannotRun
from rlharness.matrix.model import Smoke
from rlharness.processes.supervised import Supervised
from rlharness.progress import Progress

DEFAULT_STALL = 120
_CHECK_EVERY = 0.1
_LONGEST_COMPILE = 3600


class Fault(NamedTuple):
    reason: str
    detail: str


@dataclass
class Counter:
    """The number that a command's `progress` pattern finds in its output."""

    pattern: re.Pattern[str]
    highest: float | None = None
    rose_after: float | None = None  # seconds into the run, when it last did

    def read(self, lines: str, running: float) -> None:
        for match in self.pattern.finditer(lines):
            with suppress(ValueError):
                value = float(re.sub(r"[,\s]", "", match[1] or ""))
                if math.isfinite(value) and (self.highest is None or value > self.highest):
                    self.rose_after = None if self.highest is None else running
                    self.highest = value


@dataclass(frozen=True, kw_only=True)
class Observation:
    evidence: Evidence
    exit_code: int | None
    stopped_for: Fault | None
    isolated: bool
    log: str
    startup: float
    train: float
    counter: Counter | None = None
    outlasted: bool = False  # it was still running at its `run-for`, and was stopped then
    gpu_use: GpuUse | None = None


class _Clock:
    """A run's time, less any that the GPU's driver spends compiling kernels for it."""

    def __init__(self, smoke: Smoke) -> None:
        self.running = self.idle = self.compiling = 0.0
        self.is_compiling = False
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


def supervise(
    smoke: Smoke, launch: Launch, log: CellLog, monitor: GpuMonitor | None, progress: Progress
) -> Observation:
    evidence = Evidence()
    metric = re.compile(smoke.metric.pattern, re.MULTILINE) if smoke.metric else None
    counter = Counter(re.compile(smoke.progress, re.MULTILINE)) if smoke.progress else None
    stopped_for, outlasted = None, False
    begun = checked = time.monotonic()
    seen, clock = evidence.progress, _Clock(smoke)
    variables = launch.variables | (monitor.variables if monitor else {})
    with Supervised(
        launch.command, variables=variables, folder=launch.folder, isolate=not smoke.network
    ) as process:
        for chunk in process.output(_CHECK_EVERY):
            if outlasted:  # what it prints as it is ended is no evidence, for it or against it
                continue
            _read(lines := log.write(chunk), evidence, metric, counter, time.monotonic() - begun)
            if monitor:
                monitor.poll(lines, lambda: [child.pid for child in process.children()])
            if (now := time.monotonic()) - checked < _CHECK_EVERY:
                continue
            checked = now
            evidence.read_events(launch.events)
            clock.tick(evidence.progress != seen, monitor.compiled_at if monitor else None)
            progress("compile GPU kernels" if clock.is_compiling else _status(smoke, evidence))
            seen = evidence.progress
            if stopped_for is None:
                stopped_for = _fault(smoke, evidence, process, clock.running, clock.idle)
                if stopped_for:
                    log.write(f"\n[rlharness] stopped: {stopped_for.detail}\n".encode())
                    process.stop(dump_stacks=stopped_for.reason == "hang")
                elif outlasted := now - begun > (smoke.run_for or math.inf):
                    log.write(f"\n[rlharness] stopped after {smoke.run_for:g} s\n".encode())
                    process.stop()
    if metric or counter:
        _read(log.write(b"\n"), evidence, metric, counter, time.monotonic() - begun)
    evidence.read_events(launch.events, last=True)
    ended = time.monotonic()
    started = (evidence.started_at or ended) if smoke.module else begun
    return Observation(
        evidence=evidence,
        exit_code=process.exit_code,
        stopped_for=stopped_for,
        isolated=process.isolated,
        log=log.text,
        startup=max(min(started, ended) - begun, 0),
        train=max(ended - started, 0),
        counter=counter,
        outlasted=outlasted,
        gpu_use=monitor.use() if monitor else None,
    )


def _read(
    lines: str,
    evidence: Evidence,
    metric: re.Pattern[str] | None,
    counter: Counter | None,
    running: float,
) -> None:
    lines = without_colour(lines) if metric or counter else lines
    if metric:
        evidence.read_metric(metric, lines)
    if counter:
        counter.read(lines, running)
        if counter.rose_after is not None:
            evidence.updates = int(min(max(counter.highest or 0, 0), 2**62))


def _fault(
    smoke: Smoke, evidence: Evidence, process: Supervised, running: float, idle: float
) -> Fault | None:
    stall = smoke.stall or (DEFAULT_STALL if smoke.module else None)
    if evidence.garbled:
        return Fault("crash", evidence.garbled)
    if stall and idle > stall:
        return Fault("hang", f"no progress for {stall:g} s, after {evidence.updates} updates")
    if running > smoke.timeout:
        return Fault("hang", f"still running at its timeout of {smoke.timeout:g} s")
    if smoke.memory_gib and process.memory() > smoke.memory_gib * 2**30:
        return Fault("out-of-memory", f"it used more than its limit of {smoke.memory_gib:g} GiB")
    return None


def _status(smoke: Smoke, evidence: Evidence) -> str:
    latest = f"{evidence.returns[-1][1]:.4g}" if evidence.returns else None
    if not smoke.module:
        return f"run, metric {latest}" if latest else "run"
    if evidence.started_at is None:
        return "import"
    return f"train, {evidence.updates} updates" + (f", return {latest}" if latest else "")
