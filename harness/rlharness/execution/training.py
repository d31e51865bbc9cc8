"""What a smoke reports of its training: the events of `smoke/events.py`, or a command's numbers."""

import math
import re
import time
from dataclasses import dataclass, field
from pathlib import Path
from statistics import mean
from typing import TYPE_CHECKING, Annotated

import msgspec
from msgspec import Meta, Struct

from rlharness.logs.lines import without_colour
from rlharness.logs.numbers import read_number
from rlharness.model.stacks import Smoke
from rlharness.system.files import MIB

if TYPE_CHECKING:
    from rlharness.logs.metrics.series import Series

EVENTS_LIMIT = 16 * MIB
FIRST_LOSSES = 3
Count = Annotated[int, Meta(ge=0, le=2**62)]


class _Event(Struct, tag_field="event", tag=str.lower):
    pass


class Start(_Event):
    threshold: float | None


class Steps(_Event):
    count: Count


class Updates(_Event):
    count: Count
    loss: float


class Evaluation(_Event):
    mean_return: float


class Parameters(_Event):
    digest: str
    finite: bool
    devices: list[str]


class Agreement(_Event):
    loss_error: float
    gradient_error: float


Event = Start | Steps | Updates | Evaluation | Parameters | Agreement
_decoder: msgspec.json.Decoder[Event] = msgspec.json.Decoder(Event, strict=False)


@dataclass
class Training:
    started_at: float | None = None
    threshold: float | None = None
    steps: int = 0
    updates: int = 0
    returns: list[tuple[int, float]] = field(default_factory=list)  # or a command's metric
    losses: list[float] = field(default_factory=list)  # the first few that it reported
    last_loss: float | None = None
    digests: list[str] = field(default_factory=list)
    devices: set[str] = field(default_factory=set)
    agreement: Agreement | None = None
    not_finite: str | None = None
    garbled: str | None = None
    last_metrics: list[str] = field(default_factory=list)  # those of its score, as printed
    has_steps: bool = False  # `returns` has the steps of a log, and not a count of readings
    digest_of_log: str | None = None  # of all the metric's values, of which `returns` may lack some
    latest: tuple[int | None, float] | None = None  # the log's newest point, while it runs
    why_no_metric: str | None = None  # what is wrong with its logs
    why_no_count: str | None = None
    highest_count: float | None = None  # of the numbers that a command's `progress` finds
    count_rose_at: float | None = None  # seconds into the run, when that last rose
    _consumed: int = 0

    @property
    def progress(self) -> tuple[object, ...]:
        """A value that changes when the training moves on, and not when it repeats itself."""
        newest = self.returns[-1:], self.digests[-1:], repr(self.latest)
        return self.started_at, self.steps, self.updates, *newest

    @property
    def last_metric(self) -> str | None:
        """A command's score, or else the first of its values that is no finite number."""
        values = []
        for text in self.last_metrics:
            if (value := read_number(text)) is None or not math.isfinite(value):
                return text
            values.append(value)
        return repr(mean(values)) if values else None

    def take(self, series: "Series") -> None:
        self.returns, self.last_metrics = series.curve, list(map(repr, series.last))
        self.has_steps, self.digest_of_log = series.has_steps, series.digest

    def count(self, value: float, seconds: float) -> None:
        """Take a number of a command's `progress`, from `seconds` into its run."""
        if not math.isfinite(value):
            return
        if self.highest_count is None:
            self.highest_count = value
        elif value > self.highest_count:
            self.highest_count, self.count_rose_at = value, seconds
            self.updates = int(min(max(value, 0), 2**62))

    def read_events(self, path: Path, *, last: bool = False) -> None:
        try:
            with path.open("rb") as file:
                file.seek(self._consumed)
                fresh = file.read(EVENTS_LIMIT + 1 - self._consumed)
        except OSError:
            return
        if self._consumed + len(fresh) > EVENTS_LIMIT:
            self.garbled = f"it wrote more than the limit of {EVENTS_LIMIT // MIB} MiB of events"
            return
        whole = fresh if last else fresh[: fresh.rfind(b"\n") + 1]
        self._consumed += len(whole)
        for line in filter(bytes.strip, whole.splitlines()):
            try:
                self._add(_decoder.decode(line))
            except (ValueError, msgspec.DecodeError, RecursionError) as error:
                self.garbled = self.garbled or f"it wrote a garbled event ({error}): {line[:80]!r}"

    def read_output(self, smoke: Smoke, lines: str, seconds: float) -> None:
        """Take a command's metric and progress from whole lines, printed `seconds` into its run."""
        if smoke.metric and smoke.metric.pattern:
            self._read_metric(smoke.metric.pattern, without_colour(lines))
            del self.last_metrics[: -smoke.metric.last]
        if isinstance(smoke.progress, str):
            self._read_count(smoke.progress, without_colour(lines), seconds)

    def _read_count(self, pattern: str, lines: str, seconds: float) -> None:
        for match in re.finditer(pattern, lines, re.MULTILINE):
            value = read_number(re.sub(r"[,\s]", "", match[1] or ""))  # a count has no decimals
            if value is not None:
                self.count(value, seconds)

    def _read_metric(self, pattern: str, lines: str) -> None:
        for match in re.finditer(pattern, lines, re.MULTILINE):
            self.last_metrics.append(text := (match[1] or "")[:200])
            if (value := read_number(text)) is not None and math.isfinite(value):
                number = self.returns[-1][0] + 1 if self.returns else 0
                self.returns.append((number, value))
        if len(self.returns) > 100_000:
            self.returns[:-1] = self.returns[:-1:2]

    def _add(self, event: Event) -> None:
        if isinstance(event, Start) != (self.started_at is None):
            raise ValueError("`start` must come first, and once")
        match event:
            case Start():
                if event.threshold is not None and not math.isfinite(event.threshold):
                    raise ValueError("the threshold is not finite")
                self.started_at, self.threshold = time.monotonic(), event.threshold
            case Steps():
                self.steps = max(self.steps, event.count)
            case Updates():
                self._add_updates(event)
            case Evaluation():
                if self._finite(event.mean_return, "the evaluated return"):
                    self.returns.append((self.updates, event.mean_return))
            case Parameters():
                self.digests.append(event.digest)
                self.devices.update(event.devices or ["no device"])
                self._finite(0 if event.finite else math.nan, "a parameter")
            case Agreement():
                self.agreement = event

    def _add_updates(self, event: Updates) -> None:
        is_finite = self._finite(event.loss, f"the loss at update {event.count}")
        if is_finite and event.count > self.updates and len(self.losses) < FIRST_LOSSES:
            self.losses.append(event.loss)
        self.updates, self.last_loss = max(self.updates, event.count), event.loss

    def _finite(self, value: float, what: str) -> bool:
        if not math.isfinite(value):
            self.not_finite = self.not_finite or f"{what} is {value}"
        return math.isfinite(value)
