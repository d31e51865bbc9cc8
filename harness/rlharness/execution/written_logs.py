"""Finding the log files that one run wrote, and taking its metric and its progress from them."""

import time
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from rlharness.execution.accesses import read_accesses
from rlharness.execution.record_accesses import stamp
from rlharness.execution.training import Training
from rlharness.execution.workspace import Workspace, files_in
from rlharness.logs.metrics.points import LogFile, Point, Unreadable, Wanted, listing, reader_of
from rlharness.logs.metrics.series import read_series
from rlharness.model.stacks import OUT, Counter, Smoke, Source, filled

_ENDING = 4096  # the bytes by which an old file is known again
_OVERLAP = 2**16  # read again at each look, for the record that was half written at the last
_LOOK_EVERY = 0.25


def matches(glob: list[str], name: list[str]) -> bool:
    """Both are the parts of a path. `**` stands for any number of them."""
    if not glob:
        return not name
    if glob[0] == "**":
        return any(matches(glob[1:], name[skipped:]) for skipped in range(len(name) + 1))
    return bool(name) and fnmatchcase(name[0], glob[0]) and matches(glob[1:], name[1:])


class WrittenLogs:
    """Make it before the run starts, so that it knows what was there."""

    def __init__(self, sources: list[Source], seed: int, space: Workspace, scratch: Path) -> None:
        self._seed, self.space, self._scratch = seed, space, scratch
        self._old = {
            name: _ending(space.project / name)
            for source in sources
            for name in space.before
            if matches(["**", *self._glob(source)[1]], name.split("/"))
        }

    def files(self, place: str = "") -> dict[str, Path]:
        """All that the run wrote, or only that in one place, by the names to show."""
        found = {} if place else self.space.written()
        for prefix, folder in ((OUT, "out"), ("~", "home")):
            if place in ("", prefix):
                own = files_in(self._scratch / folder)
                found |= {f"{prefix}/{name}": path for name, path in own.items()}
        return found

    def find(self, source: Source, *, is_finished: bool) -> dict[str, LogFile]:
        """A glob that finds nothing from the top of a place may begin in any folder of it."""
        place, glob = self._glob(source)
        files = self.files(place)
        inner = {x: x.split("/")[x.startswith((f"{OUT}/", "~/")) :] for x in files}
        chosen = [x for x in files if matches(glob, inner[x])]
        chosen = chosen or [x for x in files if matches(["**", *glob], inner[x])]
        return {x: LogFile(files[x], self._start(x, files[x]), is_finished) for x in chosen}

    def require(self, source: Source, *, is_finished: bool) -> dict[str, LogFile]:
        if logs := self.find(source, is_finished=is_finished):
            return logs
        others = sorted(x for x in self.files() if "__pycache__" not in x and "/.cache/" not in x)
        wrote = f"it wrote {listing(others, most=8)}" if others else "it wrote no file at all"
        raise Unreadable(
            f"it wrote no file that matches {source.glob!r} in {OUT}, the project or its home "
            f"folder; {wrote}"
        )

    def _glob(self, source: Source) -> tuple[str, list[str]]:
        parts = [x for x in filled(source.glob, self._seed, OUT).split("/") if x not in ("", ".")]
        return (parts[0], parts[1:]) if parts[0] in (OUT, "~") else ("", parts)

    def _start(self, name: str, path: Path) -> int:
        """Where this run's part begins, in a file that was there before it."""
        size, ending = self._old.get(name, (0, b""))
        original = self.space.project / name
        if not size or (accesses := read_accesses(self._scratch)).emptied(original):
            return 0
        with suppress(OSError), path.open("rb") as file:
            file.seek(size - len(ending))
            if file.read(len(ending)) == ending:
                return size if accesses.only_appended(original) or file.read(1) else 0
        return 0


def _ending(path: Path) -> tuple[int, bytes]:
    with suppress(OSError), path.open("rb") as file:
        file.seek(max((size := path.stat().st_size) - _ENDING, 0))
        return size, file.read(_ENDING)
    return 0, b""


class LogWatch:
    """Fills in a run's `Training` from its logs. While it runs, they are read only as far as
    `progress` and `stall` need. The metric is read when it has ended."""

    def __init__(self, smoke: Smoke, logs: WrittenLogs, training: Training) -> None:
        self._logs, self._training = logs, training
        self._metric = smoke.metric if smoke.metric and smoke.metric.is_log else None
        self._counter = smoke.progress if isinstance(smoke.progress, Counter) else None
        self._follows_metric = smoke.stall is not None
        self._seen: dict[tuple[bool, Path], tuple[str, int]] = {}
        self._begun, self._due = time.time(), 0.0
        self._stopped_at: float | None = None

    def look(self, seconds: float, *, now: bool = False, is_finished: bool = False) -> None:
        """Looking takes a twentieth of the run's time at most."""
        if seconds < self._due and not now:
            return
        spent = time.thread_time()
        if counter := self._counter:
            for point in self._news(counter, is_finished):
                number = point.step if counter.rising == "step" else point.value
                if number is not None and (at := self._when(point, seconds)) is not None:
                    self._training.count(number, at)
        if self._metric and self._follows_metric:
            for point in self._news(self._metric, is_finished):
                self._training.latest = point.step, point.value
        self._due = seconds + max(_LOOK_EVERY, 20 * (time.thread_time() - spent))

    def stop(self, seconds: float) -> None:
        """The run is about to be stopped, and may then write what it has held back."""
        self.look(seconds, now=True)
        self._stopped_at = seconds

    def end(self, seconds: float, *, is_finished: bool) -> None:
        training, self._follows_metric = self._training, False
        self.look(seconds, now=True, is_finished=is_finished)
        if self._counter and training.highest_count is None:
            try:
                read_series(self._counter, self._logs.require(self._counter, is_finished=False))
            except Unreadable as error:
                training.why_no_count = str(error)
        if metric := self._metric:
            try:
                logs = self._logs.require(metric, is_finished=is_finished)
                training.take(read_series(metric, logs, metric.last))
            except Unreadable as error:
                training.why_no_metric = str(error)

    def _when(self, point: Point, seconds: float) -> float | None:
        """How far into the run it was logged. None if that may have been after its end."""
        if point.time and 0 <= point.time - self._begun <= seconds + 1:
            at = point.time - self._begun
            return at if self._stopped_at is None or at <= self._stopped_at else None
        return seconds if self._stopped_at is None else None

    def _news(self, source: Source, is_finished: bool) -> Iterator[Point]:
        """What is new since the last look, with a little of what came before it."""
        logs = self._logs.find(source, is_finished=is_finished)
        for _, log in sorted(logs.items()):
            key = source is self._counter, log.path
            was, read = self._seen.get(key, ("", 0))
            with suppress(Unreadable, OSError):  # it may be in the middle of a rewrite
                if (now := stamp(log.path)) == was and not is_finished:
                    continue
                self._seen[key] = now, (size := log.path.stat().st_size)
                if read <= size and not _counts_from_the_top(source, log):
                    log = log._replace(start=max(log.start, read - _OVERLAP))
                yield from reader_of(source.kind).points(log, Wanted(source.name, source.step))


def _counts_from_the_top(source: Source, log: LogFile) -> bool:
    from rlharness.logs.metrics.csv import is_monitor

    return source.kind == "csv" and is_monitor(log)
