"""Stacks and smokes."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct

from rlharness.model.targets import DEFAULT_GLIBC, DEFAULT_PLATFORM, Device, Target


def with_variables(env: Mapping[str, str], variables: Iterable[tuple[str, str]]) -> dict[str, str]:
    """`env` with these set. XLA_FLAGS is a list, so it keeps the flags that it has."""
    merged = dict(env)
    for name, value in variables:
        merged[name] = f"{merged.get(name, '')} {value}".strip() if name == "XLA_FLAGS" else value
    return merged


Positive = Annotated[float, Meta(gt=0, le=1e9)]
_Constraint = Annotated[str, Meta(pattern=r"^\w[^\x00-\x1f]*\Z")]
_NameOrAll = Annotated[str, Meta(pattern=r"^(:all:|\w[\w.-]*)\Z")]
_Hashed = Annotated[str, Meta(pattern=r"^\w\S*( --hash=sha256:[0-9a-f]+)+\Z")]
_Host = Annotated[str, Meta(pattern=r"^[\w\[$][^\s/@]*\Z")]
Tier = Literal["short", "long"]
LogKind = Literal["tensorboard", "csv", "jsonl", "wandb"]
LOG_KINDS: tuple[LogKind, ...] = get_args(LogKind)
SEED, OUT = "{seed}", "{out}"
_PLACEHOLDER = re.compile(r"(?<!\$)\{(seed|out)\}")  # `${seed}` is a shell's, or Hydra's
_USUAL_FILES = {"tensorboard": "*tfevents*", "wandb": "*.wandb"}


def filled(text: str, seed: int, out: Path | str) -> str:
    return _PLACEHOLDER.sub(lambda found: str(seed if found[0] == SEED else out), text)


class Table(Struct, kw_only=True, rename="kebab", omit_defaults=True):
    """A TOML table."""


class Source(Table, kw_only=True):
    """Where in a run's log files a number is."""

    tensorboard: str | None = None  # a tag
    csv: str | None = None  # a glob, with `column`
    column: str | None = None
    jsonl: str | None = None  # a glob, with `key`
    key: str | None = None
    wandb: str | None = None  # a key
    files: str | None = None  # a glob, to choose among the files of TensorBoard or wandb
    step: str | None = None  # the column or key that counts steps

    @property
    def is_log(self) -> bool:
        return any(getattr(self, kind) is not None for kind in LOG_KINDS)

    @property
    def kind(self) -> LogKind:
        return next(kind for kind in LOG_KINDS if getattr(self, kind) is not None)

    @property
    def name(self) -> str:
        return self.tensorboard or self.column or self.key or self.wandb or ""

    @property
    def glob(self) -> str:
        if usual := _USUAL_FILES.get(self.kind):
            if self.files and usual.strip("*") in self.files:
                return self.files
            return f"{self.files}/**/{usual}" if self.files else f"**/{usual}"
        return self.csv or self.jsonl or ""


class Counter(Source, kw_only=True):
    """A logged number that must keep rising."""

    rising: Literal["value", "step"] = "value"


class Metric(Source, kw_only=True):
    pattern: str | None = None  # for a number that is printed
    last: Annotated[int, Meta(ge=1, le=100_000)] = 1  # the score is the mean of so many values
    at_least: float | None = None
    at_most: float | None = None
    expected: float | None = None  # a published number
    tolerance: float | None = None  # how far from it the metric may end, either way

    @property
    def expected_range(self) -> str:
        return f"{self.expected:g} ± {self.tolerance or 0:g}"

    def is_as_expected(self, value: float) -> bool:
        distance = 0 if self.expected is None else abs(value - self.expected)
        return distance <= (self.tolerance or 0) or math.isclose(distance, self.tolerance or 0)


class Smoke(Table, kw_only=True):
    name: str = ""
    agent: str | None = None
    description: str | None = None  # what sets it apart from the agent's other smokes
    task: str | None = None
    best: Annotated[float, Meta(ge=-1e300, le=1e300)] | None = None  # no return is higher
    tier: Tier = "short"  # a long one runs only when it is asked for
    module: str | None = None
    args: list[str] = []
    command: list[str] = []
    metric: Metric | None = None
    run_for: Positive | None = None  # a command that still runs then is stopped, and has not failed
    progress: str | Counter | None = None  # a number that must keep rising; a str is a pattern
    save: list[str] = []  # a command that writes a checkpoint
    load: list[str] = []  # and one that reads it, perhaps in another stack
    env: dict[str, str] = {}
    timeout: Positive = 600
    stall: Positive | None = None
    cores: Annotated[int, Meta(ge=1)] | Literal["all"] = 1
    memory_gib: Positive | None = None
    network: bool = False
    imports: list[str] = []
    controls: list[str] = []
    devices: list[Device] = []

    @property
    def logs(self) -> list[Source]:
        return [x for x in (self.metric, self.progress) if isinstance(x, Source) and x.is_log]

    @property
    def placeholders(self) -> set[str]:
        words = (*self.command, *self.args, *self.env.values())
        return {found[0] for word in words for found in _PLACEHOLDER.finditer(word)}

    @property
    def is_kept_apart(self) -> bool:
        """Whether runs that are side by side must not see what the others write in the project."""
        return bool(self.command and (self.logs or self.placeholders))


class Patch(Table, kw_only=True):
    file: str
    old: Annotated[str, Meta(min_length=1)]
    new: str
    reason: Annotated[str, Meta(min_length=1)]


class Packages(Table, kw_only=True):
    requirements: list[str] = []
    overrides: list[str] = []
    constraints: list[_Constraint] = []  # they bound a package, and never bring it in
    only_binary: list[_NameOrAll] = []  # packages that must come as wheels, or ":all:"
    build_constraints: list[str] = []
    conda: list[str] = []
    exclude: list[str] = []
    find_links: list[str] = []
    indexes: list[str] = []
    no_default_index: bool = False  # nothing is chosen from PyPI, or from the user's mirror of it
    trusted_hosts: list[_Host] = []  # their certificates are not checked
    no_binary: list[_NameOrAll] = []  # packages that must be built from source
    prefer_binary: bool = False  # an older wheel wins over a newer source archive
    pre_releases: list[_NameOrAll] = []  # packages whose pre-releases count as any other release
    only_final: list[_NameOrAll] = []  # and those whose pre-releases never count
    hashes: list[_Hashed] = []  # the only files that may be locked for a pin


class Cuda(Packages, kw_only=True):
    driver: Annotated[int, Meta(ge=1)] = 525
    smokes: list[str] | None = None  # if only some of the stack's can use these libraries


@dataclass(frozen=True, kw_only=True)
class Stack:
    id: str
    python: str
    folder: Path  # of its matrix; the locks are in `lockfiles` there
    is_bundled: bool = False  # it came with rlharness, so only `lock` may write a lock for it
    description: str = ""
    parent: "Stack | None" = None
    as_of: date | None = None
    as_of_packages: dict[str, date] = field(default_factory=dict)  # these may have a later day
    glibc: str = DEFAULT_GLIBC
    packages: Packages = field(default_factory=Packages)
    locked: tuple[str, ...] = ()  # requirements from a project's lock, which lists all they need
    patches: list[Patch] = field(default_factory=list)
    cuda: Cuda | None = None
    smokes: list[str] = field(default_factory=list)
    expect: dict[str, str] = field(default_factory=dict)

    @property
    def devices(self) -> list[Device]:
        return ["cpu", "cuda"] if self.cuda else ["cpu"]

    def lock_path(self, target: Target | Device) -> Path:
        platform, device = Target(device=target) if isinstance(target, str) else target
        prefix = self.id if platform == DEFAULT_PLATFORM else f"{self.id}.{platform}"
        return self.folder / "lockfiles" / f"{prefix}.{device}.toml"
