"""This machine: whether locks fit it, and how many cores it offers."""

import os
import platform
from contextlib import suppress
from pathlib import Path

from rlharness.errors import CannotRun


def usable_cores() -> int:
    """Those that the scheduler, and a container's quota, leave to this process."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    with suppress(OSError, ValueError):
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        cores = min(cores, max(int(quota) // int(period), 1))
    return cores


def require_supported_platform(glibc: str) -> None:
    system, machine = platform.system(), platform.machine()
    library, version = platform.libc_ver() if system == "Linux" else ("", "")
    if (system, machine, library) == ("Linux", "x86_64", "glibc") and (
        int(version.split(".")[1]) >= int(glibc.split(".")[1])
    ):
        return
    here = " ".join(filter(None, [system, machine, library, version]))
    raise CannotRun(
        "unsupported-platform",
        f"the locks are for Linux x86_64 with glibc {glibc} or newer, and this is {here}. "
        "Use the image, from a clone: `docker build --platform linux/amd64 -f Dockerfile.cpu "
        "-t rlharness:cpu . && docker run rlharness:cpu smoke qrdqn`",
    )
