"""A job, all that is observed of it, and the contract of whatever runs one."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

import msgspec
from msgspec import Struct

from rlharness.execution.accesses import Accesses
from rlharness.execution.dry_run.facts import Observed
from rlharness.execution.training import Training
from rlharness.model.errors import HarnessError
from rlharness.model.interpreter import Interpreter
from rlharness.model.locks import Lock
from rlharness.model.progress import Progress, silent
from rlharness.model.results import Hardware, Numerics, Seconds
from rlharness.model.stacks import Smoke, Stack
from rlharness.model.targets import Target
from rlharness.registries.sources import Sources
from rlharness.system.files import bundled_folder
from rlharness.system.privacy import Scrubber

# `listed`: the driver named one of the job's processes. `never`: none of them loaded the driver.
# `idle`: each that it named said at its end that its framework had put nothing on the card.
GpuUse = Literal["listed", "idle", "never", "unknown"]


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
    cuda: Observed | None = None  # after the training of a dry run


class Job(Struct, kw_only=True):
    """All that is needed to run one smoke once, as plain data that another machine can take."""

    smoke: Smoke
    target: Target
    project: Path  # where a command runs
    files: dict[str, bytes] = {}  # a module's source, by its path on PYTHONPATH
    seed: int = 0
    control: str | None = None
    # Either a lock with the places that its packages come from, or an existing interpreter.
    lock: Lock | None = None
    sources: Sources | None = None
    interpreter: Interpreter | None = None
    minimum_driver: int | None = None
    # A dry run trains on the CPU, and then checks that its CUDA loads and serves these cards.
    dry_run_cards: list[str] | None = None

    def encode(self) -> bytes:
        return msgspec.json.encode(self, enc_hook=str)

    @classmethod
    def decode(cls, data: bytes) -> "Job":
        return msgspec.json.decode(data, type=cls, dec_hook=lambda kind, text: kind(text))


class Executor(Protocol):
    @property
    def capacity(self) -> int:
        """How many calls of `run` are worth making at once."""

    def run(self, job: Job, log: Path, progress: Progress = silent) -> Evidence:
        """Build the job's environment, run it, and write its output to `log`.

        Nothing that goes wrong with the job is raised: it is in the evidence.
        """


def make_job(
    smoke: Smoke,
    on: tuple[Stack, Lock] | Interpreter,
    target: Target,
    project: Path,
    seed: int = 0,
    control: str | None = None,
) -> Job:
    """The job that runs `smoke` in a stack's lock, or in an existing interpreter."""
    job = Job(smoke=smoke, target=target, project=project, seed=seed, control=control)
    if smoke.module:
        job.files = {name: path.read_bytes() for name, path in source_files(smoke, project).items()}
    if isinstance(on, Interpreter):
        job.interpreter = on
    else:
        stack, job.lock = on
        job.sources = Sources.of(stack, target.device)
        job.minimum_driver = stack.cuda.driver if stack.cuda else None
    return job


def source_files(smoke: Smoke, project: Path) -> dict[str, Path]:
    """The files that a module may import: the bundled smokes, and over them the project's."""
    files = {}
    top = (smoke.module or "").partition(".")[0]
    for root, name in ((bundled_folder(), "smoke"), (project, top)):
        for path in [root / f"{name}.py", *(root / name).rglob("*")]:
            if path.is_file() and "__pycache__" not in path.parts:
                files[path.relative_to(root).as_posix()] = path
    return files
