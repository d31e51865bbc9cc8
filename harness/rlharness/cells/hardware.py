"""What a result says of the machine: nothing that names it."""

import os
import platform
import re
from contextlib import suppress
from pathlib import Path

from rlharness.cells.gpus import Gpu
from rlharness.results import Hardware


def usable_cores() -> int:
    """Those that the scheduler, and a container's quota, leave to this process."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    with suppress(OSError, ValueError):
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        cores = min(cores, max(int(quota) // int(period), 1))
    return cores


def describe(gpu: Gpu | None) -> Hardware:
    import psutil

    model = None
    with suppress(OSError):
        model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return Hardware(
        system=f"{platform.system()} {platform.machine()}",
        cpu=model[1] if model else platform.processor(),
        cores=usable_cores(),
        memory_gib=round(psutil.virtual_memory().total / 2**30, 1),
        gpu=gpu.name if gpu else None,
        driver=gpu.driver if gpu else None,
    )
