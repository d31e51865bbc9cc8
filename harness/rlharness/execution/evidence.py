"""All that was observed of one job. An executor gathers it, and the judge reads it."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from rlharness.execution.accesses import Accesses
from rlharness.execution.training import Training
from rlharness.model.errors import HarnessError
from rlharness.model.locks import Lock
from rlharness.model.results import Hardware, Numerics, Seconds
from rlharness.model.targets import Target
from rlharness.system.privacy import Scrubber

# `listed`: the driver named one of the job's processes. `never`: none of them loaded the driver.
GpuUse = Literal["listed", "never", "unknown"]


class Fault(NamedTuple):
    reason: str  # one of those that results.json lists, such as `crash`
    detail: str


@dataclass(kw_only=True)
class Evidence:
    target: Target
    scrub: Scrubber  # the texts here are as they were printed; this makes them fit to publish
    error: HarnessError | None = None  # what kept the job from starting, or from going on
    lock: Lock | None = None
    python: str | None = None
    packages: dict[str, str] = field(default_factory=dict)
    hardware: Hardware = field(default_factory=Hardware)
    numerics: Numerics | None = None
    accesses: Accesses = field(default_factory=Accesses)
    seconds: Seconds = field(default_factory=Seconds)
    training: Training = field(default_factory=Training)
    log: str = ""
    isolated: bool = False
    exit_code: int | None = None
    stopped_for: Fault | None = None
    reached_run_for: bool = False  # it was still running at its `run-for`, and was stopped then
    ran_out_of_memory: bool = False  # the kernel killed a process for want of memory meanwhile
    gpu_use: GpuUse | None = None
