"""A run's log: its start and its end, however much is printed between them."""

import codecs
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Self

from rlharness.system.files import MIB

KEPT_AT_EACH_END = 2 * MIB
LONGEST_LINE = 2**16


class RunLog:
    """Writes a run's output to a file, scrubbed. `text` is not scrubbed, as it gets judged."""

    def __init__(self, path: Path, scrub: Callable[[str], str]) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file, self._scrub = path.open("w", encoding="utf-8"), scrub
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unfinished = ""
        self._head: list[str] = []
        self._tail: deque[str] = deque()
        self._head_size = self._tail_size = self._dropped = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._file:
            self._file.write(self._scrub(self._ending()))

    @property
    def text(self) -> str:
        return "".join(self._head) + self._ending()

    def write(self, chunk: bytes) -> str:
        """Add output, and return the lines that it completes."""
        text = self._unfinished + self._decoder.decode(chunk)
        end = max(text.rfind("\n"), text.rfind("\r")) + 1
        end = len(text) if len(text) - end > LONGEST_LINE else end
        lines, self._unfinished = text[:end], text[end:]
        if not lines:
            return ""
        if self._head_size < KEPT_AT_EACH_END:
            self._head.append(lines)
            self._head_size += len(lines)
            self._file.write(self._scrub(lines))
            self._file.flush()
            return lines
        self._tail.append(lines)
        self._tail_size += len(lines)
        while self._tail_size > KEPT_AT_EACH_END:
            self._tail_size -= (size := len(self._tail.popleft()))
            self._dropped += size
        return lines

    def _ending(self) -> str:
        gap = f"\n[rlharness] {self._dropped:,} characters left out\n" if self._dropped else ""
        return gap + "".join(self._tail) + self._unfinished
