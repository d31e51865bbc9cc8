"""A run's log: the start and the end of its output, and what we say beside that."""

import codecs
import shlex
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, Self

from rlharness.execution.launch import Launch
from rlharness.execution.training import Training
from rlharness.model.stacks import Smoke
from rlharness.system.files import MIB
from rlharness.system.output import open_output

KEPT_AT_EACH_END = 2 * MIB
LONGEST_LINE = 2**16
_NOTE = "[rlharness] "


def without_command(log: str) -> str:
    """A run's log begins with its command, whose words must not pass for something it printed."""
    return log.partition("\n")[2] if log.startswith(f"{_NOTE}$ ") else log


class _Piece(NamedTuple):
    text: str
    is_note: bool


class RunLog:
    """Writes a run's output to a file, scrubbed, with the harness's notes among it.

    `text` gets judged, so it is not scrubbed and holds no notes.
    """

    def __init__(self, path: Path, scrub: Callable[[str], str]) -> None:
        self._closing, self._scrub = ExitStack(), scrub
        self._file = self._closing.enter_context(open_output(path))
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unfinished = ""
        self._head: list[str] = []
        self._tail: deque[_Piece] = deque()
        self._is_mid_line = False
        self._last_note = ""
        self._head_size = self._tail_size = self._dropped = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._closing:
            self._is_mid_line |= bool(self._unfinished)
            last = self._as_note(self._last_note) if self._last_note else ""
            self._file.write(self._scrub(self._ending(with_notes=True) + last).encode())

    @property
    def text(self) -> str:
        return "".join(self._head) + self._ending(with_notes=False)

    def write(self, chunk: bytes) -> str:
        """Add output, and return the lines that it completes."""
        text = self._unfinished + self._decoder.decode(chunk)
        end = max(text.rfind("\n"), text.rfind("\r")) + 1
        end = len(text) if len(text) - end > LONGEST_LINE else end
        lines, self._unfinished = text[:end], text[end:]
        if lines:
            self._add(_Piece(lines, is_note=False))
        return lines

    def note(self, *lines: str) -> None:
        for line in lines:
            self._add(_Piece(self._as_note(line), is_note=True))

    def note_at_end(self, line: str) -> None:
        """A note that follows all output, even a last line with no newline."""
        self._last_note = line

    def _as_note(self, line: str) -> str:
        return "\n" * self._is_mid_line + f"{_NOTE}{line}\n"

    def _add(self, piece: _Piece) -> None:
        self._is_mid_line = not piece.text.endswith("\n")
        if self._head_size < KEPT_AT_EACH_END:
            self._head += [] if piece.is_note else [piece.text]
            self._head_size += len(piece.text)
            self._file.write(self._scrub(piece.text).encode())
            self._file.flush()
            return
        self._tail.append(piece)
        self._tail_size += len(piece.text)
        while self._tail_size > KEPT_AT_EACH_END:
            self._tail_size -= (size := len(self._tail.popleft().text))
            self._dropped += size

    def _ending(self, *, with_notes: bool) -> str:
        gap = f"\n[rlharness] {self._dropped:,} characters left out\n" if self._dropped else ""
        kept = (piece.text for piece in self._tail if with_notes or not piece.is_note)
        return gap + "".join(kept) + self._unfinished


QUIET_SECONDS = 10  # between two notes of a training that has no new return to tell of
_SETTINGS = ("RLHARNESS_SEED", "RLHARNESS_DEVICE", "RLHARNESS_CONTROL")


def command_line(smoke: Smoke, launch: Launch, scrub: Callable[[str], str]) -> str:
    """On one line, and with the program as the matrix names it."""
    settings = [f"{name}={value}" for name in _SETTINGS if (value := launch.variables.get(name))]
    program = "python" if smoke.module else smoke.command[0]
    words = map(scrub, [*settings, program, *launch.command[1:]])  # quoting would disguise a secret
    return "$ " + shlex.join(word.replace("\n", r"\n") for word in words)


def ending(exit_code: int | None) -> str:
    if exit_code is None:
        return "its supervisor was ended from outside"
    return f"ended by signal {-exit_code}" if exit_code < 0 else f"exited with code {exit_code}"


class Narrator:
    """A module reports to a file of events and prints nothing, so its log is written for it."""

    def __init__(self, training: Training) -> None:
        self._training = training
        self._has_started = False
        self._returns = self._updates = 0
        self._spoke_at = 0.0

    def news(self, seconds: float, *, last: bool = False) -> list[str]:
        """What has happened since the last call, `seconds` into the run."""
        lines = list(self._news(is_due=last or seconds - self._spoke_at >= QUIET_SECONDS))
        if lines:
            self._spoke_at = seconds
        return [f"{seconds:6.1f} s  {line}" for line in lines]

    def _news(self, *, is_due: bool) -> Iterator[str]:
        training = self._training
        if training.started_at is None:
            return
        if not self._has_started:
            self._has_started, goal = True, training.threshold
            aim = "learning is not tested" if goal is None else f"the return must beat {goal:g}"
            yield f"training starts; {aim}"
        for updates, value in training.returns[self._returns :]:
            self._updates = updates
            yield f"return {value:.4g} after {updates:,} updates"
        self._returns = len(training.returns)
        if is_due and training.updates > self._updates:
            self._updates = training.updates
            steps = f", {training.steps:,} steps" if training.steps else ""
            loss = "" if training.last_loss is None else f", loss {training.last_loss:.4g}"
            yield f"{training.updates:,} updates{steps}{loss}"
