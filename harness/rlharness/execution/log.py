"""A run's log: its start and its end, however much is printed between them."""

import codecs
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, Self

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
