"""The harness's side of a command that runs under the supervisor."""

import json
import logging
import os
import select
import shlex
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from rlharness.model.errors import CannotRun, needs_wsl

if TYPE_CHECKING:
    import psutil

logger = logging.getLogger(__name__)
_SUPERVISOR = Path(__file__).with_name("supervisor.py")


class Supervised:
    """A running command. Leaving the `with` block ends it and all that it started."""

    def __init__(
        self,
        command: Sequence[str | Path],
        *,
        variables: Mapping[str, str],
        folder: Path,
        isolate: bool = False,
        overlay: tuple[Path, Path] | None = None,
    ) -> None:
        """With `overlay`, what it writes in the first folder goes to `upper` in the second."""
        if os.name != "posix":
            raise needs_wsl()
        logger.debug("running %s in %s", shlex.join(map(str, command)), folder)
        self._link, far_end = socket.socketpair()
        with far_end:
            # Its own session keeps the terminal's Ctrl-C for the harness, which then ends it.
            self._supervisor = subprocess.Popen(
                [sys.executable, "-P", str(_SUPERVISOR)],
                stdin=far_end.fileno(),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        self._replies = self._link.makefile("rb")
        order = {
            "command": list(map(str, command)),
            "variables": dict(variables),
            "folder": str(folder),
            "isolate": isolate,
            "overlay": overlay and list(map(str, overlay)),
        }
        self._link.sendall(json.dumps(order).encode() + b"\n")
        if "isolated" not in (reply := self._reply()):
            output = self._supervisor.communicate()[0].decode(errors="replace")
            raise CannotRun("system", f"cannot supervise a process here: {output[-500:]}")
        self.isolated: bool = reply["isolated"]
        self.has_overlay: bool = reply["has_overlay"]  # if it could have none, it was not started
        self.exit_code: int | None = None  # stays None if it was stopped

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._replies.close()
        self._link.close()
        assert self._supervisor.stdout
        self._supervisor.stdout.close()
        self._supervisor.wait()

    def output(self, tick: float = 0.1) -> Iterator[bytes]:
        """What it prints until it ends, with an empty chunk after each `tick` of silence."""
        assert self._supervisor.stdout
        pipe = self._supervisor.stdout.fileno()
        while True:
            if select.select([pipe], [], [], tick)[0]:
                if not (chunk := os.read(pipe, 2**16)):
                    break
                yield chunk
            elif self._supervisor.poll() is None:
                yield b""
            elif not select.select([pipe], [], [], 0)[0]:
                break
        self.exit_code = self._reply().get("exit_code")
        logger.debug("it ended with exit code %s", self.exit_code)

    def stop(self, *, dump_stacks: bool = False, gently: bool = False) -> None:
        """`gently` is as by Ctrl-C, with some seconds to end by itself."""
        with suppress(OSError):
            self._link.sendall(b"dump" if dump_stacks else b"interrupt" if gently else b"stop")

    def children(self) -> "list[psutil.Process]":
        import psutil

        with suppress(psutil.Error):
            return psutil.Process(self._supervisor.pid).children(recursive=True)
        return []

    def pids(self) -> list[int]:
        return [child.pid for child in self.children()]

    def memory(self) -> int:
        """The bytes that its processes hold, counting shared pages for none of them."""
        import psutil

        total = 0
        for process in self.children():
            with suppress(psutil.Error):
                usage = process.memory_info()
                total += usage.rss - getattr(usage, "shared", 0)
        return total

    def _reply(self) -> dict[str, Any]:
        with suppress(OSError):
            reply: dict[str, Any] = json.loads(self._replies.readline() or "{}")
            return reply
        return {}
