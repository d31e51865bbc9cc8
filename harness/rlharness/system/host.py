"""What kind of machine this is, and whether a lock fits it."""

import platform
import re
from contextlib import suppress
from pathlib import Path

from packaging.version import Version

from rlharness.model.errors import CannotRun
from rlharness.model.results import Hardware
from rlharness.model.targets import PLATFORMS, platform_name
from rlharness.system.gpus import Gpu
from rlharness.system.resources import usable_cores, usable_memory


def host_platform() -> str:
    return platform_name(f"{platform.system()} {platform.machine()}")


def require_platform(name: str, glibc: str) -> None:
    """Raise CannotRun unless this machine can run a lock for that platform."""
    library, version = platform.libc_ver() if platform.system() == "Linux" else ("", "")
    is_new_enough = library == "glibc" and Version(version) >= Version(glibc)
    if host_platform() == name and (is_new_enough or not name.startswith("linux")):
        return
    here = " ".join(filter(None, [platform.system(), platform.machine(), library, version]))
    raise CannotRun(
        "unsupported-platform",
        f"the locks are for {PLATFORMS[name].title} with glibc {glibc} or newer, and this is "
        f"{here}. Use the image, from a clone: `docker build --platform linux/amd64 "
        "-f Dockerfile.cpu -t rlharness:cpu . && docker run rlharness:cpu smoke qrdqn`",
    )


def describe_hardware(gpu: Gpu | None) -> Hardware:
    """What a result says of the machine, which is nothing that names it."""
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
