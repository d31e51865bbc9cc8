"""The results format: what a run of cells leaves behind, and every report is made from."""

from datetime import datetime
from typing import Literal, NamedTuple, cast

from msgspec import UNSET, Struct, UnsetType, field

from rlharness.model.cards import DryRun
from rlharness.model.stacks import Tier
from rlharness.model.targets import DEFAULT_PLATFORM, Device, Target, platform_name

RESULTS_FORMAT = 1
EXTERNAL = "external"  # the stack of a result under --python

Outcome = Literal["pass", "fail", "known-bad", "fixed", "not-run"]
ProofKind = Literal["learned", "updates", "metric", "exit-code", "ran"]


class RunKey(NamedTuple):
    """Two results with the same key are runs of the same thing."""

    stack: str
    smoke: str
    target: Target
    seed: int
    control: str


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


class Numerics(Struct, kw_only=True):
    """What decides a run's numbers, beside its packages, its seed and its hardware."""

    settings: dict[str, str] = {}  # variables in capitals, and the frameworks' own settings
    threads: int = 0
    cpu_features: list[str] = []
    reads_seed: bool | None = None  # whether it asked for RLHARNESS_SEED, where that can be seen


class AppliedPatch(Struct, kw_only=True):
    file: str
    reason: str
    old: str = ""  # the lines that it replaced, and those that it put there
    new: str = ""


class MetricBounds(Struct, kw_only=True):
    """What a command's metric was held to."""

    at_least: float | None = None
    at_most: float | None = None
    expected: float | None = None
    tolerance: float | None = None
    last: int | UnsetType = UNSET  # how many values its score is the mean of, if more than one
    axis: Literal["step"] | UnsetType = UNSET  # if its curve has a log's steps, and not readings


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
    # True if no release of the package has the missing name, nor one that is spelt like it.
    maybe_unreleased: bool | UnsetType = UNSET
    guess: bool | UnsetType = UNSET  # True if the evidence is weak, such as dates alone
    replacement: str | UnsetType = UNSET  # what the package says to write for a removed name
    install: list[str] | UnsetType = UNSET  # from `doctor`: the exact requirements of the first fix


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
    description: str | None = None  # this and the next three are from the smoke's entry
    task: str | None = None
    best: float | None = None
    tier: Tier = "short"
    platform: str = ""  # earlier releases left it to `hardware.system`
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
    metric: MetricBounds | None = None  # only for a command that has a metric
    seconds: Seconds = field(default_factory=Seconds)
    proof: ProofKind | None = None
    # How a CUDA cell showed that it used the GPU: the smoke reported where its parameters lived,
    # the driver listed its processes, or no evidence could be had.
    device_check: Literal["parameters", "processes", "none"] | None = None
    dry_run: DryRun | None = None  # a merge also keeps it on a later run of the same lock
    control: str | None = None
    lock_sha256: str | None = None
    nearest_lock: NearestLock | None = None  # only under --python
    patches: list[AppliedPatch] = []
    isolated: bool = False
    python: str | None = None
    packages: dict[str, str] = {}
    hardware: Hardware = field(default_factory=Hardware)
    curve: list[tuple[int, float]] = []  # (updates, return); a metric has its readings or steps
    whole_curve: str | None = None  # a digest of all its points, if `curve` holds only some
    numerics: Numerics | None = None
    commit: str | None = None  # of the project, with `-dirty` if a tracked file differed
    first_losses: list[float] = []
    first_updates: str | None = None  # a digest of the untrained weights and return, and of those
    last_parameters: str | None = None  # a digest of the trained weights
    log: str | None = None  # relative to the results file
    traceback: str | None = None
    findings: list[Finding] = []
    finished: datetime | None = None
    fingerprint: str | None = None  # of its lock, its smoke's entry and its smoke's files
    reused: bool = False  # kept from an earlier run by --changed or --resume

    def __post_init__(self) -> None:
        self.platform = self.platform or platform_name(self.hardware.system)

    @property
    def target(self) -> Target:
        return Target(self.platform, cast(Device, self.device))

    @property
    def has_steps(self) -> bool:
        return self.metric is not None and self.metric.axis == "step"

    @property
    def last_score(self) -> float:
        """Of a run that has a curve. It may be the mean of several values."""
        return self.curve[-1][1] if self.return_after is None else self.return_after

    @property
    def is_dry_run(self) -> bool:
        return self.outcome == "not-run" and self.dry_run is not None

    @property
    def passed_dry_run(self) -> bool:
        return self.dry_run is not None and self.dry_run.passed

    @property
    def run_key(self) -> RunKey:
        return RunKey(self.stack, self.smoke, self.target, self.seed, self.control or "")

    @property
    def key(self) -> tuple[str, str, str, int, str]:
        """`run_key` with the device in place of the target."""
        return self.stack, self.smoke, self.device, self.seed, self.control or ""


PairOutcome = Literal["same", "differs", "fails", "not-run"]
OWN_CHECK = "own-check"  # a pair's reason, if one of its stacks cannot load its own checkpoint


class PairKey(NamedTuple):
    smoke: str
    platform: str
    saver: str
    loader: str


class PairResult(Struct, kw_only=True):
    """What came of loading one stack's checkpoint in another, or in the same."""

    smoke: str
    platform: str = DEFAULT_PLATFORM
    saver: str
    loader: str
    outcome: PairOutcome
    step: Literal["save", "load"] = "load"  # the last command that was tried
    reason: str | None = None
    detail: str | None = None
    outputs: int = 0  # how many numbers were compared
    saver_lock_sha256: str | None = None
    loader_lock_sha256: str | None = None
    # A stack's versions are kept once, with the pair in which it is both saver and loader.
    python: str | None = None
    packages: dict[str, str] = {}
    isolated: bool | None = None  # from the network, if a command was run
    log: str | None = None  # relative to the results file
    finished: datetime | None = None
    fingerprint: str | None = None  # of both locks, the smoke's entry and its files

    @property
    def key(self) -> PairKey:
        return PairKey(self.smoke, self.platform, self.saver, self.loader)

    @property
    def is_own(self) -> bool:
        return self.saver == self.loader

    @property
    def own_trouble(self) -> str | None:
        """What to say of a stack whose pair with itself went wrong."""
        if not self.is_own or self.outcome in ("same", "not-run"):
            return None
        if self.outcome == "differs":
            return "acts differently after loading its own checkpoint"
        if self.step == "save":
            return "cannot save a checkpoint"
        return "cannot load its own checkpoint"


class SeedRun(Struct, array_like=True):
    seed: int
    outcome: Outcome
    reason: str | None
    return_before: float | None
    return_after: float | None


class SeedTable(Struct, kw_only=True):
    """One cell run on many seeds, each once, and as often with its learning frozen."""

    stack: str
    smoke: str
    platform: str = DEFAULT_PLATFORM
    device: str
    threshold: float | None = None
    fingerprint: str | None = None  # of the lock, the smoke's entry and its files
    finished: datetime | None = None
    seeds: list[SeedRun] = []
    controls: list[SeedRun] = []
    digests: dict[int, str | None] = {}  # by seed, to tell copies of one run

    @property
    def key(self) -> tuple[str, str, str, str]:
        return self.stack, self.smoke, self.platform, self.device


class Shard(Struct, kw_only=True):
    index: int  # from 1
    count: int


class Results(Struct, kw_only=True):
    format: int = RESULTS_FORMAT
    shard: Shard | None = None
    missing_shards: list[Shard] = []  # only in merged results
    cells: list[CellResult]
    checkpoints: list[PairResult] = []
    seed_tables: list[SeedTable] = []

    @property
    def exit_code(self) -> int:
        """By the cells alone: no matrix says which checkpoints are expected to load."""
        outcomes = {cell.outcome for cell in self.cells if not cell.is_dry_run}
        outcomes |= {"fail" for cell in self.cells if cell.is_dry_run and not cell.passed_dry_run}
        if outcomes & {"fail", "fixed"}:
            return 1
        return 3 if "not-run" in outcomes or self.missing_shards else 0


# A run that ends in one of these went to its end, and its number is merely a bad one.
ENDED_BADLY = ("no-learning", "not-reproduced")
NO_NUMBER = "no-number"  # it went to its end too, but did not say how well it did
OVER_THRESHOLD = "over-threshold"  # a control's reason in a seed table


def beat_threshold(control: CellResult | SeedRun) -> bool:
    """A frozen module always fails, since its weights stay the same. Only its return can tell."""
    if isinstance(control, SeedRun):
        return control.reason == OVER_THRESHOLD
    if control.metric or control.return_after is None or control.threshold is None:
        return False
    return control.reason == "no-learning" and control.return_after > control.threshold


def casts_doubt(control: CellResult | SeedRun) -> bool:
    """It did what only a training that learns should do."""
    return control.outcome in ("pass", "fixed") or beat_threshold(control)


def has_not_learned(control: CellResult | SeedRun) -> bool:
    """How a control should end. One that crashed or made no update never met the threshold."""
    return control.reason in ENDED_BADLY and not beat_threshold(control)
