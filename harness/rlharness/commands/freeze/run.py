"""Freezing, step by step: read the environment, pin each package, lock, and write."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
from msgspec import Struct

from rlharness.commands.freeze.conda_packages import nearest_python, pin_conda
from rlharness.commands.freeze.copies import Copier
from rlharness.commands.freeze.destination import (
    Destination,
    cuda_keys,
    glibc_for,
    smokes_for,
    stack_keys,
)
from rlharness.commands.freeze.environment import Environment, read_environment
from rlharness.commands.freeze.exact_lock import ExactLock
from rlharness.commands.freeze.origins import pin_folder, pin_git
from rlharness.commands.freeze.plan import Copy, Gap, Plan, Project
from rlharness.commands.freeze.releases import pin_releases
from rlharness.commands.freeze.search import Source, given_sources, likely_sources
from rlharness.commands.freeze.trial import Outcome, Trial
from rlharness.locking.local_files import KEPT_FILES
from rlharness.locking.lockfiles import stored_lock
from rlharness.model.errors import BadInput
from rlharness.model.locks import LOCK_FORMAT, Lock
from rlharness.model.package_lists import VARIABLE
from rlharness.model.progress import Progress, silent
from rlharness.model.stacks import Packages, Stack
from rlharness.model.targets import DEFAULT_GLIBC, DEFAULT_PLATFORM, Target
from rlharness.registries import conda
from rlharness.registries.sources import Sources
from rlharness.registries.uv import places_of
from rlharness.system import cache
from rlharness.system.files import MIB
from rlharness.system.host import require_platform, target_here
from rlharness.system.privacy import without_credentials, without_login


@dataclass(frozen=True, kw_only=True)
class Request:
    python: Path
    matrix: Path
    name: str
    force: bool = False
    smokes: Sequence[str] = ()
    exclude: Sequence[str] = ()
    find_links: Sequence[str] = ()
    indexes: Sequence[str] = ()


class Frozen(Struct, kw_only=True):
    stack: str
    exact: bool  # nothing is `unpinned`
    python: str
    installed_python: str
    packages: dict[str, str]
    unpinned: list[Gap]
    copied: list[Copy]
    same_files: int
    apart_from: list[str]  # the packages of which `exact` says nothing
    notes: list[str]
    smokes: list[str]
    matrix: str
    locks: list[str]


def freeze(request: Request, progress: Progress = silent) -> Frozen:
    platform = target_here().platform
    require_platform(platform, DEFAULT_GLIBC)
    destination = Destination(request.matrix.absolute(), request.name, request.force, platform)
    matrix = destination.checked_matrix()
    sources = [*given_sources(request.find_links, request.indexes), *likely_sources(matrix)]

    progress("read the environment")
    modules = sorted({module for smoke in matrix.smokes.values() for module in smoke.imports})
    environment = read_environment(request.python, modules)
    interpreter = environment.interpreter
    smokes = smokes_for(matrix, request.name, request.smokes, interpreter.modules)
    # rlharness is often installed beside the code that it tests, and no smoke needs it.
    unwanted = environment.named(request.exclude, "--exclude") | {"rlharness"}
    wanted = [one for one in environment.packages.values() if one.name not in unwanted]
    glibc = glibc_for([x.glibc_minor for x in wanted] + [x.glibc_minor for x in environment.conda])

    folder = matrix.folder.resolve()
    project = Project(folder, interpreter.prefix.resolve(), places_of(Sources(folder), progress))
    with cache.scratch_folder(progress) as scratch:
        python = nearest_python(interpreter.version, glibc, platform, progress)
        base = destination.stack_with(stack_keys(python, glibc, Packages(), smokes))
        work = _Freezing(environment, unwanted, base, destination, scratch, progress)
        work.pin(sources, project)
        packages, lock, outcome = work.lock()
        keys = stack_keys(python, glibc, packages, smokes)
        if platform == DEFAULT_PLATFORM:  # no other has CUDA locks
            keys |= cuda_keys([*packages.requirements, *packages.conda], base.cuda)
        plan = work.plan
        gaps, notes = (
            work.gaps(outcome, project),
            [*plan.notes, *work.notes(request.exclude, lock, outcome)],
        )
        locks = destination.write(keys, lock, list(plan.files.values()), progress)

    versions = {x: environment.packages[x].version for x in (*plan.requirements, *plan.from_conda)}
    versions |= {x.name: x.version for x in lock.pypi if not (x.path or x.is_git)}
    return Frozen(
        stack=request.name,
        exact=not gaps,
        python=lock.python,
        installed_python=interpreter.version,
        packages=dict(sorted(versions.items())),
        unpinned=gaps,
        copied=[
            msgspec.structs.replace(
                x, wheel=f"{destination.files}/{x.wheel}", detail=without_credentials(x.detail)
            )
            for x in plan.copies.values()
        ],
        same_files=outcome.same_files,
        apart_from=sorted(
            {*request.exclude, *outcome.system_builds, *environment.packages.keys() & {"rlharness"}}
        ),
        notes=[*notes, *destination.locks_left_behind()],
        smokes=smokes,
        matrix=str(request.matrix),
        locks=[str(request.matrix.parent / "lockfiles" / path.name) for path in locks],
    )


class _Freezing:
    def __init__(
        self,
        environment: Environment,
        unwanted: set[str],
        base: Stack,  # the frozen stack, with no packages yet
        destination: Destination,
        scratch: Path,
        progress: Progress,
    ) -> None:
        self.environment, self.unwanted, self.base = environment, unwanted, base
        self.destination, self.scratch, self.progress = destination, scratch, progress
        self.plan = Plan()
        self.like = Lock(
            format=LOCK_FORMAT,
            stack=base.id,
            platform=destination.platform,
            device="cpu",
            inputs="",
            python=base.python,
            glibc=base.glibc,
        )
        copier = Copier(self.plan, self.like, {patch.file for patch in base.patches}, scratch)
        self.trial = Trial(environment, self.plan, unwanted, copier, progress)

    def pin(self, sources: list[Source], project: Project) -> None:
        plan, environment = self.plan, self.environment
        pin_conda(plan, environment.conda, self.unwanted, self.like, self.progress)
        releases = []
        for name in sorted(environment.packages.keys() - self.unwanted - plan.from_conda):
            package, why_not = environment.packages[name], None
            # The origin of a package of conda's is a folder on the machine that built it.
            origin = None if environment.conda_owner(name) else package.origin
            if origin and origin.vcs_info:
                why_not = pin_git(plan, package, origin, project)
            elif origin and package.folder:
                why_not = pin_folder(plan, package, package.folder, project)
            else:
                releases.append(package)
            if why_not:
                self.trial.copy_or_leave_out(package, "outside-project", why_not)
        pin_releases(plan, releases, sources, project, self.like, self.progress)

    def lock(self) -> tuple[Packages, Lock, Outcome]:
        """The lists and the lock as they are written, with no credential and no scratch folder."""
        plan, target = self.plan, Target(self.destination.platform)
        like = []
        with suppress(BadInput):  # a damaged lock is about to be replaced
            like = list(filter(None, [stored_lock(self.base, target)]))
        base, installed = replace(self.base, cuda=None), self.environment.packages
        staged = self.scratch / f"staged{KEPT_FILES}"
        exact = ExactLock(
            plan, installed, base, target, like, staged, self.progress, self.trial.give_up
        )
        outcome = None
        while outcome is None:
            packages, lock = exact.find()
            outcome = self.trial.run(lock, Sources.of(replace(base, packages=packages), "cpu"))

        # The lock has each address without its login, and with a variable for each token.
        kept = [self.destination.files] * bool(plan.files)
        lock.find_links = [link for link in lock.find_links if link != str(staged)] + kept
        packages.find_links, packages.indexes = lock.find_links, lock.indexes
        return packages, lock, outcome

    def gaps(self, outcome: Outcome, project: Project) -> list[Gap]:
        elsewhere = self.environment.code_from_elsewhere(project.folder)
        found = [
            *self.plan.gaps,
            *outcome.gaps,
            *(gap for gap in elsewhere if gap.package not in self.unwanted),
        ]
        if (python := self.environment.interpreter.version) != self.base.python:
            detail = f"{conda.CHANNEL} does not have it, so the lock has {self.base.python}"
            found.append(
                Gap(
                    package="python",
                    version=python,
                    reason="other-build",
                    detail=detail,
                    locked=True,
                )
            )
        found.sort(key=lambda gap: gap.package)
        return [msgspec.structs.replace(x, detail=without_credentials(x.detail)) for x in found]

    def notes(self, excluded: Sequence[str], lock: Lock, outcome: Outcome) -> Iterator[str]:
        plan, base = self.plan, self.base
        if outcome.system_builds:
            names = " and ".join(outcome.system_builds)
            yield f"the lock has the index's {names}: yours has other files, as Debian's has"
        if base.glibc != DEFAULT_GLIBC:
            yield f"some of its builds need glibc {base.glibc}, so the stack does too"
        if "rlharness" in self.environment.packages:
            yield "rlharness itself is left out, since no smoke needs it"
        if excluded:
            yield f"left out by --exclude: {', '.join(excluded)}"
        for file in plan.files.values():
            size = f" ({file.stat().st_size // MIB} MiB)" if file.stat().st_size >= MIB else ""
            yield f"{file.name}{size} is copied to {self.destination.files}: commit it too"
        if any(
            without_login(x) != x and x not in lock.indexes
            for x in (*plan.find_links, *plan.indexes)
        ):
            yield "the credentials of an index are left out: put its login in ~/.netrc to install"
        if needed := sorted(set(VARIABLE.findall(" ".join([*lock.find_links, *lock.indexes])))):
            yield f"an index's secret is left out: to install, set {' and '.join(needed)} to it"
