"""From runs to cells: the seeds and controls of one stack, smoke and target get one status."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from rlharness.model.numbers import distinct
from rlharness.model.results import (
    CellResult,
    PairResult,
    Results,
    SeedRun,
    SeedTable,
    casts_doubt,
    has_not_learned,
)
from rlharness.model.targets import DEFAULT_PLATFORM
from rlharness.reports.text import in_utc, natural
from rlharness.reports.versions import (
    card_of,
    installed,
    is_deterministic,
    is_external,
    stack_names,
)

PATCHED = "†"
CONTROL_PASSED = "passed, so a pass of this smoke may not show learning"
NOT_THE_CAUSE = "does not explain this failure"
# How names are written, and in which order. Any other name is shown as it is, after these.
AGENTS = {
    "qrdqn": "QR-DQN",
    "mogmpo": "MoG-MPO",
    "apex": "Ape-X",
    "d4pg": "D4PG",
    "qdagger": "QDagger",
    "ppo": "PPO",
}
FRAMEWORKS = {
    "acme_jax": "Acme (JAX)",
    "acme_tf": "Acme (TensorFlow)",
    "dopamine_jax": "Dopamine",
    "rllib": "RLlib",
    "plain_jax": "Plain JAX",
    "flax_jax": "Flax",
    "brax": "Brax",
    "sb3": "Stable-Baselines3",
    "jax_torch": "JAX with PyTorch",
    "": "Commands",
}


class Status(Enum):
    """Where the seeds of a cell differ, the first of these that any of them has is the cell's."""

    FAIL = "✗", "fail", "failed, and the matrix did not expect it"
    FIXED = "!", "fixed", "passed, though the matrix expects it to fail"
    KNOWN_BAD = "⊘", "known bad", "failed as expected, by a named rule"
    UNCONFIRMED = "?", "GPU use not confirmed", "passed, but nothing shows that it used the GPU"
    UPDATES = "◐", "updates only", "made real, finite updates; learning was not tested"
    PASS = "✓", "pass", "learned, or met its command's own check"
    NOT_RUN = "○", "not run", "it was not tried, or could not run; says nothing of the stack"
    CONTROL = "◇", "control", "a run that must not learn; says nothing of the stack"

    def __init__(self, symbol: str, label: str, meaning: str) -> None:
        self.symbol, self.label, self.meaning = symbol, label, meaning
        self.slug = label.lower().replace(" ", "-")


class Subject(NamedTuple):
    """What a row of a report is about, whether or not the report has such a cell."""

    stack: str
    smoke: str
    place: str

    def __str__(self) -> str:
        return f"{self.smoke} on {self.stack} ({self.place})"


WORKING = (Status.PASS, Status.UPDATES, Status.UNCONFIRMED)
UNEXPECTED = (Status.FAIL, Status.FIXED)
_BY_OUTCOME = {status.slug: status for status in Status}


def status_of(run: CellResult) -> Status:
    if run.control:
        return Status.CONTROL
    if run.outcome == "pass" and run.device_check == "none":
        return Status.UNCONFIRMED
    if run.outcome == "pass" and run.proof == "updates":
        return Status.UPDATES
    return _BY_OUTCOME[run.outcome]


def is_unwanted(run: CellResult | SeedRun, *, is_control: bool) -> bool:
    """A control is wanted to fail, but only by not learning."""
    if isinstance(run, CellResult) and run.is_dry_run:
        return not is_control and not run.passed_dry_run
    if is_control:
        return casts_doubt(run) or (run.outcome == "fail" and not has_not_learned(run))
    return run.outcome in ("fail", "fixed")


def cause(run: CellResult) -> str:
    """One line on why a run ended as it did; empty for a plain pass."""
    why = ": ".join(filter(None, (run.reason, run.detail)))
    if run.is_dry_run:
        return f"dry run {run.detail}"
    if run.control:
        return control_verdict(run) + (f" ({why})" if why else "")
    if run.outcome == "fixed":
        return f"passed, but the matrix expects it to fail by {run.expect or run.rule or 'a rule'}"
    return why


def control_verdict(run: CellResult) -> str:
    verdict = "did not learn, as intended" if has_not_learned(run) else "showed nothing"
    return f"the {run.control} control {CONTROL_PASSED if casts_doubt(run) else verdict}"


def run_name(run: CellResult) -> str:
    return f"{run.control} control, " * bool(run.control) + f"seed {run.seed}"


def repeat_command(run: CellResult) -> str:
    where = ["--python", "PATH"] if is_external(run) else ["--stack", run.stack]
    control = ["--control", run.control] if run.control else []
    settings = ["--device", run.device, "--seed", str(run.seed), *control]
    settings += ["--deterministic"] * is_deterministic(run) + ["--dry-run"] * run.is_dry_run
    return shlex.join(["rlharness", "smoke", run.smoke, *where, *settings])


def place_name(platform: str, device: str) -> str:
    """A target's name in a link. Unlike `Cell.target`, it is the same in every report."""
    return device if platform == DEFAULT_PLATFORM else f"{platform} {device}"


def subject_of(record: CellResult | SeedTable) -> Subject:
    return Subject(record.stack, record.smoke, place_name(record.platform, record.device))


def finish_time(run: CellResult | PairResult | SeedTable) -> float:
    """A sort key. A time with no zone is UTC, and a run with no time is the oldest."""
    if run.finished is None:
        return float("-inf")
    return run.finished.replace(tzinfo=run.finished.tzinfo or UTC).timestamp()


def last_finish(results: Results) -> str:
    records = results.cells, results.checkpoints, results.seed_tables
    return in_utc(finish_time(record) for kind in records for record in kind)


@dataclass(frozen=True)
class Cell:
    stack: str
    smoke: str
    device: str
    platform: str
    target: str  # the device as shown: with its platform, unless all cells ran on the default one
    seeds: list[CellResult]
    controls: list[CellResult]
    is_absent: bool = False  # the matrix plans it, and the results do not hold it

    @property
    def key(self) -> tuple[str, str, str, str]:
        return self.stack, self.smoke, self.device, self.platform

    @property
    def name(self) -> str:
        return f"{self.smoke} on {self.stack} ({self.target})"

    @property
    def place(self) -> str:
        return place_name(self.platform, self.device)

    @property
    def subject(self) -> Subject:
        return Subject(self.stack, self.smoke, self.place)

    @property
    def target_order(self) -> tuple[bool, str, bool, str]:
        return self.platform != DEFAULT_PLATFORM, self.platform, self.device != "cpu", self.device

    @property
    def was_run(self) -> bool:
        return any(run.outcome != "not-run" for run in self.seeds)

    @property
    def dry_run_label(self) -> str:
        """Empty unless a dry run is all that there is."""
        runs = [run for run in self.seeds if run.is_dry_run]
        if self.was_run or not runs:
            return ""
        return "dry run" if all(run.passed_dry_run for run in runs) else "dry run failed"

    @property
    def is_long(self) -> bool:
        return self.deciding.tier == "long"

    @property
    def works(self) -> bool:
        """Whether it vouches for a lock."""
        is_locked = not self.external and self.deciding.lock_sha256 is not None
        return is_locked and self.status in (Status.PASS, Status.UPDATES)

    @property
    def env_command(self) -> str:
        """What builds its stack for its device. Only a cell that works offers one."""
        device = [] if self.device == "cpu" else ["--device", self.device]
        return shlex.join(["rlharness", "env", self.stack, "DIR", *device]) if self.works else ""

    @property
    def runs(self) -> list[CellResult]:
        return self.seeds + self.controls

    @cached_property
    def status(self) -> Status:
        seen = {status_of(run) for run in self.runs}
        return next(status for status in Status if status in seen)

    @cached_property
    def deciding(self) -> CellResult:
        """The latest of the runs that give the cell its status."""
        return max((run for run in self.runs if status_of(run) is self.status), key=finish_time)

    @cached_property
    def packages(self) -> dict[str, str]:
        return installed(self.deciding)

    @property
    def agent(self) -> str | None:
        return self.deciding.agent

    @property
    def framework(self) -> str:
        """Empty for a user's command, whatever its name."""
        prefix, slash, _ = self.smoke.partition("/")
        return prefix if slash and self.agent else ""

    @property
    def patched(self) -> bool:
        return bool(self.deciding.patches)

    @property
    def external(self) -> bool:
        return is_external(self.deciding)

    @property
    def card(self) -> str:
        return card_of(self.deciding)

    @property
    def tally(self) -> str:
        """How many of several seeds have the cell's status, as in `2/3`. Copies count once."""
        if len(self.seeds) < 2:
            return ""
        ran = distinct([run for run in self.seeds if run.outcome != "not-run"])
        seeds = ran + [run for run in self.seeds if run.outcome == "not-run"]
        alike = sum(status_of(run) is self.status for run in seeds)
        return f"{alike}/{len(seeds)}" if len(seeds) > 1 else ""

    @property
    def mark(self) -> str:
        label = self.dry_run_label or self.status.label
        parts = self.status.symbol, label, self.tally, PATCHED * self.patched
        return " ".join(filter(None, parts))


def group_cells(runs: Iterable[CellResult], planned: Sequence[CellResult] = ()) -> list[Cell]:
    """A planned cell that has no run stands as absent."""
    groups = defaultdict(list)
    runs = sorted(runs, key=lambda run: (run.key, run.platform))
    for run, stack in zip(runs, stack_names(runs), strict=True):
        groups[stack, run.smoke, run.device, run.platform].append(run)
    names_platforms = any(platform != DEFAULT_PLATFORM for *_, platform in groups)
    absent = {
        key: [run]
        for run in planned
        if (key := (run.stack, run.smoke, run.device, run.platform)) not in groups
    }
    cells = [
        Cell(
            stack,
            smoke,
            device,
            platform,
            target=f"{platform} {device}" if names_platforms else place_name(platform, device),
            seeds=[run for run in group if not run.control],
            controls=[run for run in group if run.control],
            is_absent=(stack, smoke, device, platform) in absent,
        )
        for (stack, smoke, device, platform), group in (groups | absent).items()
    ]
    return sorted(cells, key=lambda cell: natural(cell.stack))


def count_statuses(cells: Iterable[Cell]) -> dict[Status, int]:
    counts = Counter(cell.status for cell in cells)
    first = (*WORKING, *Status)
    return {status: counts[status] for status in first if counts[status]}


def in_words(counts: dict[Status, int]) -> str:
    return ", ".join(f"{count:,} {status.label}" for status, count in counts.items())


def listed_order(known: dict[str, str], name: str) -> tuple[int, list[str]]:
    """A sort key: the names of AGENTS or FRAMEWORKS as they are listed, then any others."""
    return [*known, name].index(name), natural(name)
