"""What a result says of the machine: nothing that names it."""

import platform
import re
from contextlib import suppress
from pathlib import Path

from rlharness.cells.gpus import Gpu
from rlharness.results import Hardware
from rlharness.stacks.host import usable_cores, usable_memory


def describe(gpu: Gpu | None) -> Hardware:
    model = None
    with suppress(OSError):
        model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return Hardware(
        system=f"{platform.system()} {platform.machine()}",
        cpu=model[1] if model else platform.processor(),
        cores=usable_cores(),
        memory_gib=round(usable_memory() / 2**30, 1),
        gpu=gpu.name if gpu else None,
        driver=gpu.driver if gpu else None,
    )
