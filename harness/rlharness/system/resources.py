"""How many cores and how much memory this process may use."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
MEMORY_PER_JOB = 2 * 2**30  # a framework's smoke takes up to this much


def cpu_seconds() -> float:
    """The CPU time that this process, and its children that have ended, have used."""
    return sum(os.times()[:4])


def usable_cores() -> int:
    """How many cores the scheduler, and a container's quota, leave to this process."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    for text in [
        *_cgroup_files("cpu.max"),
        *_cgroup_files("cpu.cfs_quota_us", "cpu.cfs_period_us"),
    ]:
        if limit := re.fullmatch(r"(\d+)\s+(\d+)\s*", text):
            cores = min(cores, max(int(limit[1]) // int(limit[2]), 1))
    return cores


def usable_memory() -> int:
    """The machine's memory in bytes, or the limit of a container or a Slurm job if lower."""
    import psutil

    limits = [*_cgroup_files("memory.max"), *_cgroup_files("memory.limit_in_bytes")]
    return min([psutil.virtual_memory().total, *(int(x) for x in limits if x.strip().isdigit())])


def default_jobs() -> int:
    return max(min(usable_cores(), usable_memory() // MEMORY_PER_JOB), 1)


def out_of_memory_kills() -> int:
    """How many processes of this control group the kernel has killed for want of memory."""
    texts = [*_cgroup_files("memory.events"), *_cgroup_files("memory.oom_control")]
    return next((int(n) for text in texts for n in re.findall(r"oom_kill (\d+)", text)), 0)


def scheduling(pids: Iterable[int]) -> dict[str, tuple[float, float]]:
    """For each thread of these processes, the seconds that it ran, and waited for a core."""
    threads = {}
    for pid in pids:
        with suppress(OSError):  # it has ended, or this is not Linux
            for thread in Path(f"/proc/{pid}/task").iterdir():
                ran, waited, _ = (thread / "schedstat").read_text().split()
                threads[thread.name] = int(ran) / 1e9, int(waited) / 1e9
    return threads


def _cgroup_files(*names: str) -> Iterator[str]:
    """These files' joined text, in this process's control group and in each one above it."""
    with suppress(OSError):
        for line in OWN_CGROUPS.read_text().splitlines():
            _, controllers, group = line.split(":", 2)  # version 2 names no controllers
            if controllers and names[0].partition(".")[0] not in controllers.split(","):
                continue
            for folder in [own := Path(group.lstrip("/")), *own.parents]:
                with suppress(OSError):
                    yield "".join((CGROUPS / controllers / folder / n).read_text() for n in names)
