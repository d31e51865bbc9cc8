"""Timing a command, and a row of the table."""

import os
import resource
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

ROUNDS = 3
RLHARNESS = [sys.executable, "-m", "rlharness"]
# Every side may write bytecode, as it does on a usual machine.
VARIABLES = {name: value for name, value in os.environ.items() if "BYTECODE" not in name}


class Row(NamedTuple):
    work: str
    ours: float
    peer: float
    at_most: float | None  # the target for ours / peer
    unit: str = "s"

    @property
    def met(self) -> bool:
        return self.at_most is None or self.ours <= self.at_most * self.peer

    def __str__(self) -> str:
        target = (
            f"at most {self.at_most:.3g}: {'met' if self.met else 'MISSED'}" if self.at_most else ""
        )
        figures = (
            f"{self.ours:8.2f} / {self.peer:8.2f} {self.unit:5} = {self.ours / self.peer:6.3f}"
        )
        return f"{self.work:62} {figures}  {target}"


def processor_seconds() -> float:
    """Of all the commands that have ended so far."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(
    command: Sequence[str | Path], folder: Path, variables: Mapping[str, str] | None = None
) -> float:
    """Its seconds. A command that fails has no time: that ends the benchmark."""
    environment = {**VARIABLES, **(variables or {})}
    os.sync()  # or it would wait for the last command's files to be written
    begun = time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True)
    if done.returncode:
        sys.exit(f"{command} failed:\n{(done.stdout + done.stderr).decode()[-3000:]}")
    return time.perf_counter() - begun
