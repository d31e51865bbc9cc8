"""Watching a run on a GPU: whether it uses the device, and whether the driver is compiling."""

import os
import re
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from rlharness.execution.job import GpuUse
from rlharness.system.cache import DOWNLOADS, cache_folder
from rlharness.system.files import digest_of
from rlharness.system.gpus import Gpu, processes_on

_POLL_SECONDS = 0.5
_DRIVER_LOADED = re.compile(rb"calling init: .*/libcuda\.so")
_COMPILE_NOTICE = "will be jit-compiled from PTX"


class GpuMonitor:
    def __init__(self, gpu: Gpu, packages: dict[str, str], scratch: Path) -> None:
        self.gpu, self._loader_log = gpu, scratch / "loader"
        # The driver keeps what it compiles here, for the next run of these packages.
        self._kernels = cache_folder() / DOWNLOADS / "gpu-kernels" / digest_of(packages)
        self.compiled_at: float | None = None  # the last sign of compiling, on the monotonic clock
        self._size, self._polled_at = self._kernel_bytes(), 0.0
        self._listed: set[int] = set()
        self._notes = scratch / "recorder"

    @property
    def variables(self) -> dict[str, str]:
        return {
            "CUDA_CACHE_PATH": str(self._kernels),
            "CUDA_CACHE_MAXSIZE": str(2**32),  # the most allowed; TensorFlow overflows the default
            # The dynamic loader then records each library that any process loads, however briefly.
            "LD_DEBUG": "files",
            "LD_DEBUG_OUTPUT": str(self._loader_log),
        }

    def poll(self, output: str, process_ids: Callable[[], Iterable[int]]) -> None:
        now = time.monotonic()
        if _COMPILE_NOTICE in output:
            self.compiled_at = now
        if now - self._polled_at < _POLL_SECONDS:
            return
        if (size := self._kernel_bytes()) != self._size:
            self._size, self.compiled_at = size, now
        self._listed |= processes_on(self.gpu).intersection(process_ids())
        self._polled_at = time.monotonic()

    def use(self) -> GpuUse:
        if self._listed:
            is_idle = all((self._notes / f"idle-{pid}").exists() for pid in self._listed)
            return "idle" if is_idle else "listed"
        logs = list(self._loader_log.parent.glob(f"{self._loader_log.name}.*"))
        is_loaded = any(_DRIVER_LOADED.search(path.read_bytes()) for path in logs)
        return "never" if logs and not is_loaded else "unknown"

    def _kernel_bytes(self) -> int:
        size = 0
        for folder, _, names in os.walk(self._kernels):
            with suppress(OSError):
                size += sum(Path(folder, name).stat().st_size for name in names)
        return size
