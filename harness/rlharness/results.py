"""The results format: what a run of cells leaves behind, and every report is made from."""

from datetime import datetime
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct, field

from rlharness.errors import BadInput
from rlharness.files import MIB, read_text, replace_file

FORMAT = 1
EXTERNAL = "external"  # the stack of a result under --python
DEFAULT_PLATFORM = "linux-x86_64"  # of a result that names none: locks have run nowhere else
SIZE_LIMIT = 256 * MIB

Outcome = Literal["pass", "fail", "known-bad", "fixed", "not-run"]


class Seconds(Struct, kw_only=True):
    build: float = 0.0
    startup: float = 0.0
    train: float = 0.0
    total: float = 0.0


class Hardware(Struct, kw_only=True):
    system: str = ""
    cpu: str = ""
    cores: int = 0
    memory_gib: float = 0.0
    gpu: str | None = None
    driver: str | None = None


class AppliedPatch(Struct, kw_only=True):
    file: str
    reason: str


class Finding(Struct, kw_only=True):
    """One diagnosis, as `doctor` gives it."""

    kind: Literal["drift", "setup", "code"]
    packages: list[str] = []
    fix: list[str] = []
    confidence: Literal["proven", "reported", "inferred"]
    rule: str | None = None
    explanation: str
    source: str | None = None
    explains: bool = True  # False if it is a fault, but not the one that ended the cell


class Difference(Struct, kw_only=True):
    """A package whose version is not the lock's. None means absent."""

    package: str
    locked: str | None
    installed: str | None


class NearestLock(Struct, kw_only=True):
    stack: str
    differences: list[Difference]


class CellResult(Struct, kw_only=True):
    stack: str
    agent: str | None = None
    smoke: str
    device: str
    seed: int = 0
    outcome: Outcome
    reason: str | None = None
    detail: str | None = None  # the cause in one line, or the remedy if it was not run
    rule: str | None = None
    expect: str | None = None
    updates: int = 0
    return_before: float | None = None
    return_after: float | None = None
    threshold: float | None = None
    seconds: Seconds = field(default_factory=Seconds)
    proof: Literal["learned", "updates", "metric", "exit-code", "ran"] | None = None
    # How a CUDA cell showed that it used the GPU: the smoke reported where its parameters lived,
    # the driver listed its processes, or no evidence could be had.
    device_check: Literal["parameters", "processes", "none"] | None = None
    control: str | None = None
    lock_sha256: str | None = None
    nearest_lock: NearestLock | None = None  # only under --python
    patches: list[AppliedPatch] = []
    isolated: bool = False
    python: str | None = None
    packages: dict[str, str] = {}
    hardware: Hardware = field(default_factory=Hardware)
    curve: list[tuple[int, float]] = []  # (updates, return)
    log: str | None = None  # relative to the results file
    traceback: str | None = None
    findings: list[Finding] = []
    finished: datetime | None = None
    fingerprint: str | None = None  # of its lock, its smoke's entry and its smoke's files
    reused: bool = False  # kept from an earlier run by --changed or --resume

    @property
    def key(self) -> tuple[str, str, str, int, str]:
        """Two results with the same key are runs of the same thing, if their platform is too."""
        return self.stack, self.smoke, self.device, self.seed, self.control or ""

    @property
    def platform(self) -> str:
        """Where it ran, such as linux-x86_64, linux-aarch64 or macos-arm64."""
        words = self.hardware.system.lower().replace("darwin", "macos").split()
        return "-".join(words) or DEFAULT_PLATFORM


class Shard(Struct, kw_only=True):
    index: int  # from 1
    count: int


class Results(Struct, kw_only=True):
    format: int = FORMAT
    shard: Shard | None = None
    missing_shards: list[Shard] = []  # only in merged results
    cells: list[CellResult]

    @property
    def exit_code(self) -> int:
        outcomes = {cell.outcome for cell in self.cells}
        return (
            1
            if outcomes & {"fail", "fixed"}
            else 3
            if "not-run" in outcomes or self.missing_shards
            else 0
        )


class _Header(Struct):
    format: int


def read_results(path: Path) -> Results:
    text = read_text(path, SIZE_LIMIT)
    try:
        found = msgspec.json.decode(text, type=_Header).format
        if found > FORMAT:
            raise BadInput(f"{path} is in results format {found}: upgrade rlharness to read it")
        return msgspec.json.decode(text, type=Results)
    except msgspec.ValidationError as error:
        raise BadInput(f"{path} is not a results file: {error}") from error
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadInput(f"{path} is cut short, or is not JSON: {error}") from error


def encode_results(results: Results) -> bytes:
    """One cell per line, so that a committed run makes a readable diff."""
    head = msgspec.json.encode(msgspec.structs.replace(results, cells=[])).removesuffix(b"]}")
    return head + b"\n" + b",\n".join(map(msgspec.json.encode, results.cells)) + b"\n]}\n"


def write_results(results: Results, path: Path) -> None:
    replace_file(path, encode_results(results))
