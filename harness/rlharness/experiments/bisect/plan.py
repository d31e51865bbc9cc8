"""Checking what the user asked of `bisect`, and planning the search."""

import re
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from pathlib import Path

from msgspec import Struct, structs
from packaging.utils import InvalidName, canonicalize_name

from rlharness.locking.lockfiles import current_lock
from rlharness.matrix.model import Matrix
from rlharness.model import names
from rlharness.model.errors import BadInput
from rlharness.model.locks import Lock
from rlharness.model.package_lists import packages_on
from rlharness.model.progress import Progress
from rlharness.model.rules import Rule
from rlharness.model.stacks import Cuda, Smoke, Stack
from rlharness.model.targets import Device
from rlharness.packages.requirements import read_requirements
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
    runs: int = 2
    restart: bool = False
    out: Path | None = None


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What stays the same in every probe of a search."""

    request: Request
    package: str
    matrix: Matrix
    stack: Stack  # with what the device adds; its Python is empty if that is still to be chosen
    lock: Lock | None  # None with --requirements
    smoke: Smoke
    project: Path  # where the smoke runs
    work: Path
    rule: Rule | None


def make_plan(request: Request, matrix: Matrix, progress: Progress) -> Plan:
    if (request.stack is None) == (request.requirements is None):
        raise BadInput("Give either --stack ID or --requirements FILE.")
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
    stack = _stack(request, matrix)
    smoke = _smoke(request, matrix, stack)
    return Plan(
        request=request,
        package=package,
        matrix=matrix,
        lock=current_lock(stack, target_here(request.device), progress) if request.stack else None,
        stack=replace(
            stack,
            as_of=as_of or stack.as_of,
            packages=packages_on(stack, request.device),
            cuda=stack.cuda and Cuda(driver=stack.cuda.driver),
        ),
        smoke=smoke,
        project=matrix.folder if request.smoke else Path.cwd(),
        work=request.out or DEFAULT_OUT / "bisect" / package,
        rule=rule,
    )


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
        return matrix.stack(request.stack or "")
    packages = read_requirements(path)
    return Stack(id=path.name, python="", folder=path.absolute().parent, packages=packages)


def _smoke(request: Request, matrix: Matrix, stack: Stack) -> Smoke:
    if request.smoke is None:
        smoke = Smoke(name="command", command=list(request.command))
    else:
        agents = [smoke.agent for smoke in matrix.smokes.values() if smoke.agent]
        name = names.choose(request.smoke, [*matrix.smokes, *agents], "agent or smoke")
        own_first = [matrix.smokes[one] for one in [*stack.smokes, *matrix.smokes]]
        smoke = matrix.smokes.get(name) or next(one for one in own_first if one.agent == name)
    return structs.replace(
        smoke, timeout=request.timeout or smoke.timeout, network=request.network or smoke.network
    )
