"""The GPUs that a cell may use, found before anything is downloaded."""

import itertools
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from rlharness.model.cards import CAPABILITY
from rlharness.model.errors import CannotRun
from rlharness.model.progress import Progress
from rlharness.system.cache import try_lock
from rlharness.system.card_limits import Limit, limits_of


class Gpu(NamedTuple):
    number: str
    uuid: str
    name: str
    driver: str
    compute_mode: str = "Default"
    capability: str = ""  # drivers before 510 do not report it

    @property
    def has_capability(self) -> bool:
        return re.fullmatch(CAPABILITY, self.capability) is not None


def usable_gpus(minimum_driver: int | None, packages: Mapping[str, str]) -> list[Gpu]:
    """The visible GPUs that can run these packages. Raises CannotRun if there is none."""
    if not (present := present_gpus()):
        in_container = any(Path(mark).exists() for mark in ("/.dockerenv", "/run/.containerenv"))
        remedy = (
            "add `--gpus all` to `docker run` (podman: `--device nvidia.com/gpu=all`)"
            if in_container or os.environ.get("RLHARNESS_IMAGE")
            else "check that `nvidia-smi` shows one"
        )
        raise CannotRun("no-gpu", f"no NVIDIA GPU was found: {remedy}, or use `--device cpu`")
    if not (gpus := _visible(present)):
        raise CannotRun("no-gpu", "CUDA_VISIBLE_DEVICES hides every GPU: unset it")
    if not (gpus := [gpu for gpu in gpus if gpu.compute_mode != "Prohibited"]):
        raise CannotRun(
            "no-gpu", "the GPU's compute mode is Prohibited: ask the machine's administrator"
        )
    gpus = _served(gpus, limits_of(packages))
    if minimum_driver and int(gpus[0].driver.partition(".")[0]) < minimum_driver:
        raise CannotRun(
            "driver-too-old",
            f"these packages need NVIDIA driver {minimum_driver} or newer, and {gpus[0].driver} is "
            "installed: upgrade the driver, or choose a stack with an older CUDA",
        )
    return gpus


def visible_cards() -> list[str]:
    """The compute capabilities of the GPUs that a cell could be given."""
    return [gpu.capability for gpu in _visible(present_gpus()) if gpu.has_capability]


def _served(gpus: list[Gpu], limits: list[Limit]) -> list[Gpu]:
    obstacles = [_why_not_served(gpu, limits) for gpu in gpus]
    if obstacles[0] and all(obstacles):
        raise obstacles[0]
    return [gpu for gpu, obstacle in zip(gpus, obstacles, strict=True) if not obstacle]


def _why_not_served(gpu: Gpu, limits: list[Limit]) -> CannotRun | None:
    for limit in limits if gpu.has_capability else []:
        if limit.is_too_old(gpu.capability):
            is_old, needed, remedy = True, f"{limit.oldest} or more", "an older"
        elif limit.is_too_new(gpu.capability):
            is_old, needed, remedy = False, f"{limit.newest} or less", "a newer"
        else:
            continue
        return CannotRun(
            "gpu-too-old" if is_old else "gpu-too-new",
            f"{limit.package} needs a GPU of compute capability {needed}, and the {gpu.name} has "
            f"{gpu.capability}: choose a stack with {remedy} CUDA, or use `--device cpu`",
        )
    return None


@contextmanager
def reserve_gpu(gpus: list[Gpu], progress: Progress) -> Iterator[Gpu]:
    """The GPU that the fewest of this user's cells are on. An exclusive one takes one cell."""
    folder = Path(tempfile.gettempdir(), f"rlharness-gpus-{os.getuid()}")
    shared = [gpu for gpu in gpus if not gpu.compute_mode.startswith("Exclusive")]
    for sharers in itertools.count():
        taken_by_others = []
        for gpu in gpus if sharers == 0 or not shared else shared:
            seat = f"{gpu.uuid.replace('/', '-')}.{sharers if shared else 0}"
            with try_lock(folder / seat) as free:
                if free and (gpu in shared or not _stays_busy(gpu)):
                    yield gpu
                    return
                taken_by_others += [gpu] * free
        if taken_by_others == gpus:
            raise CannotRun(
                "gpu-busy",
                "the GPU allows one process at a time, and another program is using it: "
                "try again when `nvidia-smi` shows it free",
            )
        if not shared:
            progress("wait for a free GPU")
            time.sleep(0.05)


def _stays_busy(gpu: Gpu) -> bool:
    """Whether it has a process for two seconds. The driver lists an ended one for a moment."""
    for _ in range(10):
        if not processes_on(gpu):
            return False
        time.sleep(0.2)
    return True


def processes_on(gpu: Gpu) -> set[int]:
    """The process ids that the driver lists. In a container it may list none, or the host's."""
    rows = _query("compute-apps=gpu_uuid,pid,process_name")
    return {
        int(row[1])
        for row in rows
        if row[0] == gpu.uuid and row[1].isdigit() and "mps-server" not in row[-1]
    }


def present_gpus() -> list[Gpu]:
    fields = "gpu=index,uuid,name,driver_version,compute_mode"
    rows = _query(f"{fields},compute_cap") or _query(fields)
    return [Gpu(*row) for row in rows if 4 <= len(row) <= 6 and row[3][:1].isdigit()]


def _query(fields: str) -> list[list[str]]:
    if (tool := shutil.which("nvidia-smi")) is None:
        return []
    command = [tool, f"--query-{fields}", "--format=csv,noheader"]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True)
    except (OSError, subprocess.SubprocessError):
        return []
    return [row.split(", ") for row in done.stdout.splitlines() if ", " in row]


def _visible(present: list[Gpu]) -> list[Gpu]:
    """The GPUs that CUDA_VISIBLE_DEVICES names, up to its first entry that names none."""
    if (chosen := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return present
    gpus = []
    for name in map(str.strip, chosen.split(",")):
        if name.startswith("MIG-") and present:
            gpus.append(present[0]._replace(uuid=name))
            continue
        found = [g for g in present if name == g.number or (name[:4] == "GPU-" and name in g.uuid)]
        if not found:
            break
        gpus.append(found[0])
    return gpus
