"""The GPUs that a cell may use, found before anything is downloaded."""

import os
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from rlharness.errors import CannotRun


class Gpu(NamedTuple):
    number: str
    uuid: str
    name: str
    driver: str


def usable_gpus(least_driver: int | None) -> list[Gpu]:
    present = _present()
    if not present:
        in_container = any(Path(mark).exists() for mark in ("/.dockerenv", "/run/.containerenv"))
        remedy = (
            "add `--gpus all` to `docker run` (podman: `--device nvidia.com/gpu=all`)"
            if in_container or os.environ.get("RLHARNESS_IMAGE")
            else "check that `nvidia-smi` shows one"
        )
        raise CannotRun("no-gpu", f"no NVIDIA GPU was found: {remedy}, or use `--device cpu`")
    if not (gpus := _visible(present)):
        raise CannotRun("no-gpu", "CUDA_VISIBLE_DEVICES hides every GPU: unset it")
    driver = gpus[0].driver
    if least_driver and int(driver.partition(".")[0]) < least_driver:
        raise CannotRun(
            "driver-too-old",
            f"this lock needs NVIDIA driver {least_driver} or newer, and {driver} is installed: "
            "upgrade the driver, or choose a stack with an older CUDA",
        )
    return gpus


def _present() -> list[Gpu]:
    if (tool := shutil.which("nvidia-smi")) is None:
        return []
    query = [tool, "--query-gpu=index,uuid,name,driver_version", "--format=csv,noheader"]
    try:
        rows = subprocess.run(query, capture_output=True, text=True, timeout=60, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return []
    fields = [row.split(", ") for row in rows.splitlines()]
    return [Gpu(*row) for row in fields if len(row) == 4 and row[3][:1].isdigit()]


def _visible(present: list[Gpu]) -> list[Gpu]:
    """As CUDA reads the variable: indexes or UUIDs, up to the first that is neither."""
    if (chosen := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return present
    gpus = []
    for name in map(str.strip, chosen.split(",")):
        if name.startswith("MIG-"):
            gpus.append(present[0]._replace(uuid=name))
            continue
        found = [g for g in present if name == g.number or (name[:4] == "GPU-" and name in g.uuid)]
        if not found:
            break
        gpus.append(found[0])
    return gpus
