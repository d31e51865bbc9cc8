"""Checking what the user asked of `bisect`, and planning the search."""

import math
import re
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from pathlib import Path

from msgspec import Struct, structs
from packaging.utils import InvalidName, canonicalize_name

from rlharness.commands.bisect.answer import Hunt
from rlharness.commands.bisect.trials import Limits
from rlharness.execution.numerics import deterministic
from rlharness.locking.lockfiles import current_lock
from rlharness.locking.unlisted import names_project_lock, stack_or_lock
from rlharness.matrix.entries import source_option
from rlharness.matrix.model import Matrix
from rlharness.model import names
from rlharness.model.errors import BadInput
from rlharness.model.locks import Lock
from rlharness.model.progress import Progress
from rlharness.model.rules import Rule
from rlharness.model.stacks import Metric, Smoke, Stack
from rlharness.model.targets import Device
from rlharness.packages.project_locks import is_project_lock
from rlharness.packages.requirements import read_requirements
from rlharness.scores.decision import MOST_SEEDS
from rlharness.search.pinning import Locked, as_locked
from rlharness.system.host import target_here
from rlharness.system.output import DEFAULT_OUT

ALL = "all"


class Request(Struct, kw_only=True):
    package: str
    good: str
    bad: str
    stack: str | None = None
    requirements: Path | None = None
    smoke: str | None = None
    command: tuple[str, ...] = ()
    python_version: str | None = None
    as_of: str | None = None
    device: Device = "cpu"
    timeout: float | None = None
    network: bool = False
    rule: str | None = None
    any_failure: bool = False
    metric: str | None = None
    same: bool = False
    tolerance: float | None = None
    at_least: float | None = None
    at_most: float | None = None
    seeds: int | None = None
    seed: int = 0
    deterministic: bool = False
    runs: int | None = None
    restart: bool = False
    out: Path | None = None


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What stays the same in every probe of a search."""

    request: Request
    package: str
    matrix: Matrix
    stack: Stack  # with what the device adds; its Python is empty if that is still to be chosen
    lock: Lock | None  # None with a requirements file
    smoke: Smoke
    project: Path  # where the smoke runs
    work: Path
    rule: Rule | None
    hunt: Hunt
    bad: Locked | None  # in a search between two stacks, of which `stack` is the good one

    @property
    def limits(self) -> Limits:
        usual, asked = Limits(), self.request.seeds
        least = max(self.request.runs or 0, usual.least)
        return Limits(least, max(asked or usual.most, least), asked or usual.wait)

    @property
    def may_turn_to_numbers(self) -> bool:
        """Whether a bad end that passes means that the user is after its numbers."""
        is_open = self.hunt == "failure" and not (self.rule or self.request.any_failure)
        return bool(self.bad and is_open and (self.smoke.module or self.smoke.metric))


def make_plan(request: Request, matrix: Matrix, progress: Progress) -> Plan:
    stacks = _two_stacks(request, matrix)
    if not stacks and (request.stack is None) == (request.requirements is None):
        raise BadInput("Give either --stack ID or --requirements FILE.")
    if stacks and request.smoke is None and not request.command:
        shared = [name for name in stacks[0].smokes if name in stacks[1].smokes]
        request = structs.replace(request, smoke=shared[0] if len(shared) == 1 else None)
    if (request.smoke is None) == (not request.command):
        raise BadInput("Give either --smoke NAME, or a command after `--`.")
    if request.rule and request.any_failure:
        raise BadInput("Give either --rule or --any-failure, and not both.")
    if request.python_version and not re.fullmatch(r"3\.\d\d?(\.\d+)?", request.python_version):
        raise BadInput(f"--python-version {request.python_version!r}: give one such as 3.12")
    try:
        package = canonicalize_name(request.package.strip(), validate=True)
    except InvalidName as error:
        raise BadInput(f"{request.package!r} is not a package's name, nor `{ALL}`") from error
    rule = matrix.rule(request.rule) if request.rule else None
    as_of = required_day(request.as_of, "--as-of") if request.as_of else None
    stack = stacks[0] if stacks else _stack(request, matrix)
    smoke = _smoke(request, matrix, stack)
    hunt, target = _hunt(request, smoke), target_here(request.device)

    def locked(stack: Stack) -> Locked:
        lock = current_lock(stack, target, progress)
        return Locked(replace(as_locked(stack, lock), as_of=as_of or stack.as_of), lock, [])

    good = locked(stack) if stack.python else None
    return Plan(
        request=request,
        package=package,
        matrix=matrix,
        lock=good.lock if good else None,
        stack=good.stack if good else replace(stack, as_of=as_of),
        bad=stacks and locked(stacks[1]),
        smoke=smoke,
        project=matrix.folder if request.smoke else Path.cwd(),
        work=request.out or DEFAULT_OUT / "bisect" / package,
        rule=rule,
        hunt=hunt,
    )


def _two_stacks(request: Request, matrix: Matrix) -> tuple[Stack, Stack] | None:
    """The ends of `all`, if they are stacks and not days."""
    if request.package.strip().lower() != ALL:
        return None
    ends = {"--good": request.good, "--bad": request.bad}
    unknown = [
        (option, text)
        for option, text in ends.items()
        if not (names.find(text, matrix.known_stacks) or names_project_lock(matrix, text))
    ]
    has_start = request.stack is not None or request.requirements is not None
    if has_start and (unknown or all(day_in(text, option) for option, text in ends.items())):
        return None
    if len(unknown) == 2 and all(day_in(text, option) for option, text in unknown):
        return None
    if has_start or request.python_version or request.as_of:
        raise BadInput(
            "Two stacks bring their own packages and Python: leave out --stack, --requirements, "
            "--python-version and --as-of."
        )
    for option, text in unknown:
        if text and Path(text).exists():
            raise BadInput(
                f"{option} {text} is not a stack: `rlharness freeze --python ENV` makes one of an "
                "environment"
            )
    good, bad = (stack_or_lock(matrix, text) for text in ends.values())
    if good.id == bad.id:
        raise BadInput(f"--good and --bad are both {good.id}")
    return good, bad


def _hunt(request: Request, smoke: Smoke) -> Hunt:
    asked: dict[Hunt, bool] = {
        "same": request.same,
        "at-least": request.at_least is not None,
        "at-most": request.at_most is not None,
    }
    given = [hunt for hunt in asked if asked[hunt]]
    if len(given) > 1 or (request.metric is not None and not given):
        raise BadInput("To search for a number, give one of --same, --at-least X and --at-most X.")
    if given and request.rule:
        raise BadInput(f"--rule searches for a failure, and --{given[0]} for a number: give one.")
    if given and not (smoke.module or smoke.metric):
        raise BadInput(f"--{given[0]} needs a number: add one such as --metric 'return: (\\S+)'")
    if request.tolerance is not None and not (request.same and smoke.metric):
        raise BadInput("--tolerance goes with --same and a command's metric.")
    if given and not request.same and (request.seeds or 0) > MOST_SEEDS:
        raise BadInput(f"--{given[0]} takes --seeds {MOST_SEEDS} at most.")
    numbers = (request.at_least, request.at_most, request.tolerance)
    if not all(math.isfinite(number) for number in numbers if number is not None):
        raise BadInput("--at-least, --at-most and --tolerance take a finite number.")
    return given[0] if given else "failure"


def day_in(text: str, option: str) -> date | None:
    """The day that `text` names, or None if it is not written as a date, as a version is not."""
    if not (written := re.fullmatch(r"(\d{4})[-/](\d\d?)[-/](\d\d?)", text.strip())):
        return None
    try:
        day = date(*map(int, written.groups()))
    except ValueError as error:
        raise BadInput(f"{option} {text} is not a day: {error}") from error
    if day > datetime.now(UTC).date():
        raise BadInput(f"{option} {text} is in the future")
    return day


def required_day(text: str, option: str) -> date:
    if (day := day_in(text, option)) is None:
        raise BadInput(f"{option} {text!r} must be a day, such as 2024-01-31")
    return day


def _stack(request: Request, matrix: Matrix) -> Stack:
    if (path := request.requirements) is None:
        return stack_or_lock(matrix, request.stack or "", request.python_version)
    if is_project_lock(path):
        return stack_or_lock(matrix, str(path.absolute()), request.python_version)
    packages = read_requirements(path, Path.cwd())
    return Stack(id=path.name, python="", folder=Path.cwd(), packages=packages)


def _smoke(request: Request, matrix: Matrix, stack: Stack) -> Smoke:
    if request.smoke is None:
        smoke = Smoke(name="command", command=list(request.command))
    else:
        agents = [smoke.agent for smoke in matrix.smokes.values() if smoke.agent]
        name = names.choose(request.smoke, [*matrix.smokes, *agents], "agent or smoke")
        own_first = [matrix.smokes[one] for one in [*stack.smokes, *matrix.smokes]]
        smoke = matrix.smokes.get(name) or next(one for one in own_first if one.agent == name)
    if request.metric is not None:
        if smoke.module:
            raise BadInput(f"{smoke.name} reports its own numbers: leave out --metric")
        source = source_option(request.metric, Metric, "--metric")
        metric = Metric(pattern=source) if isinstance(source, str) else source
        smoke = structs.replace(smoke, metric=metric)
    smoke = deterministic(smoke) if request.deterministic else smoke
    return structs.replace(
        smoke, timeout=request.timeout or smoke.timeout, network=request.network or smoke.network
    )
