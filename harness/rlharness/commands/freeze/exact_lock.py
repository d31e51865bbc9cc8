"""A lock of the planned packages and of no others, whatever they declare."""

import shutil
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import InvalidVersion

from rlharness.commands.freeze.plan import Plan
from rlharness.locking.resolve import resolve
from rlharness.model.errors import BuildFailed, SourceBuildFailed
from rlharness.model.locks import Lock
from rlharness.model.package_lists import local_project, package_name
from rlharness.model.progress import Progress
from rlharness.model.stacks import Packages, Stack
from rlharness.model.targets import Target
from rlharness.packages.companions import companions
from rlharness.packages.installed import Installed
from rlharness.packages.requirements import applies


@dataclass
class ExactLock:
    """The stack itself says all that is needed, so `lock --upgrade` gives the same versions."""

    plan: Plan
    installed: Mapping[str, Installed]
    base: Stack
    target: Target
    like: Sequence[Lock]
    staged: Path  # stands for the folder in which the project will keep the plan's files
    progress: Progress
    give_up: Callable[[Installed, str], None]  # it takes the package's pin out of the plan
    _unwanted: set[str] = field(default_factory=set)
    _overrides_all: bool = False

    def find(self) -> tuple[Packages, Lock]:
        while True:
            packages = self._packages(list(self.plan.requirements))
            try:
                lock = self._resolve(packages)
            except BuildFailed as error:
                self._give_way(error)
                continue
            if not self._tighten(lock):
                return packages, lock

    def _packages(self, names: list[str]) -> Packages:
        pins = {name: self.plan.requirements[name] for name in sorted(names)}
        kept = {*pins, *self.plan.from_conda}
        other, absent = departures(self.installed, kept, self.base.python)
        overridden = [name for name in pins if self._overrides_all or name in other]
        return Packages(
            requirements=list(pins.values()),
            # `overrides` takes a folder by the name of its project.
            overrides=[name if local_project(pins[name]) else pins[name] for name in overridden],
            exclude=sorted(absent | self._unwanted),
            conda=self.plan.conda,
            only_binary=[x for x in pins if x in companions().cpu_builds],  # and no other build
            build_constraints=self.base.packages.build_constraints,
            find_links=[
                *dict.fromkeys(self.plan.find_links),
                *[str(self.staged)] * bool(self.plan.files),
            ],
            indexes=self.plan.indexes,
            trusted_hosts=self.base.packages.trusted_hosts,
        )

    def _resolve(self, packages: Packages, *, versions_only: bool = False) -> Lock:
        shutil.rmtree(self.staged, ignore_errors=True)
        self.staged.mkdir()
        for file in self.plan.files.values():
            (self.staged / file.name).symlink_to(file)
        return resolve(
            replace(self.base, packages=packages),
            self.target,
            like=self.like,
            versions_only=versions_only,
            progress=self.progress,
        )

    def _give_way(self, error: BuildFailed) -> None:
        names = list(self.plan.requirements)
        if isinstance(error, SourceBuildFailed) and error.package in names:
            failures: dict[str, BuildFailed] = {error.package: error}
        elif not (failures := self._failing(names)):
            if self._overrides_all:
                raise error
            # The index or a folder declares something else than the installed metadata does.
            self._overrides_all = True
        for name, failure in failures.items():
            self.give_up(self.installed[name], str(failure))

    def _failing(self, names: list[str]) -> dict[str, BuildFailed]:
        """Those that cannot be resolved even alone, found by halving."""
        packages = self._packages(names)
        packages.exclude += sorted(self.installed.keys() - set(names))
        try:
            self._resolve(packages, versions_only=True)
        except BuildFailed as error:
            if len(names) < 2:
                return dict.fromkeys(names, error)
            half = len(names) // 2
            return self._failing(names[:half]) | self._failing(names[half:])
        return {}

    def _tighten(self, lock: Lock) -> bool:
        """Rule out what the resolver added or exchanged. Returns whether there was any."""
        pins, before = self.plan.requirements, (set(self._unwanted), dict(self.plan.requirements))
        for one in lock.pypi:
            if one.name not in pins and not one.path:
                self._unwanted.add(one.name)
            elif "+" in one.version and "+" not in (pin := pins.get(one.name, "+")):
                # `==1.0` also accepts `1.0+cpu`.
                pins[one.name] = pin if "===" in pin else pin.replace("==", "===")
        return before != (self._unwanted, pins)


def departures(
    packages: Mapping[str, Installed], kept: Set[str], python: str
) -> tuple[set[str], set[str]]:
    """Of what the `kept` packages require: the names at another version, and those not kept."""
    other, absent = set(), set()
    pending, seen = [(name, "") for name in kept], set()
    while pending:
        if (entry := pending.pop()) in seen:
            continue
        seen.add(entry)
        user, extra = entry
        for need in (one for one in packages[user].requires if applies(one, python, [extra])):
            if (name := package_name(need.name)) not in kept:
                absent.add(name)
                continue
            if need.url or not _is_met(need, packages[name].version):
                other.add(name)
            pending += [(name, extra) for extra in need.extras]
    return other, absent


def _is_met(need: Requirement, version: str) -> bool:
    try:
        return need.specifier.contains(version, prereleases=True)
    except InvalidVersion:
        return False
