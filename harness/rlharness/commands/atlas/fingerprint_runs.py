"""Running one fingerprint in one release, with the same company as its neighbours if possible."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import cached_property

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from rlharness.knowledge.atlas.records import PYTHONS, choose_python
from rlharness.knowledge.fingerprints.readings import MARK, Reading, parse_reading
from rlharness.knowledge.fingerprints.records import Era, Fingerprint
from rlharness.locking.cpu_builds import exact_build
from rlharness.model.errors import BadInput, BuildFailed
from rlharness.model.locks import Lock
from rlharness.model.package_lists import package_name
from rlharness.model.stacks import Packages, Smoke
from rlharness.packages.companions import companion_pair, companions
from rlharness.packages.registry import Registry
from rlharness.packages.releases import Release, version_of
from rlharness.registries.wheels import declared_requirements
from rlharness.search.axes import SINCE, pairings_for
from rlharness.search.engine import Engine, Probe
from rlharness.search.locks import Built, Locked, Locker, installable
from rlharness.search.moves import TIME_TO_ADAPT
from rlharness.search.recipe import Recipe


@dataclass
class Run:
    """The script's run in one release. If there is an `error`, nothing was learned."""

    release: Release
    python: str
    era: Era | None = None
    locked: Locked | None = None
    company: dict[str, str] = field(default_factory=dict)  # the packages that its entry names
    reading: Reading = field(default_factory=Reading)
    error: str | None = None

    @property
    def versions(self) -> dict[str, str]:
        return {"python": self.python, **(self.locked.lock.versions if self.locked else {})}


@dataclass
class Runner:
    """The engine's project holds the script. Its journal spares a release a second first run."""

    entry: Fingerprint
    eras: Sequence[Era]
    digest: str
    engine: Engine
    registry: Registry
    wheels_only: list[str]
    _built: Built = field(default_factory=dict)
    _runs: dict[Version, Run] = field(default_factory=dict)

    @cached_property
    def releases(self) -> list[Release]:
        """Those since 2022, and the last one before.

        One that is yanked, or cannot be installed, counts, since a change may have come with it.
        """
        package, bounds = self.entry.package, SpecifierSet(self.entry.releases)
        final = (x for x in self.registry.of(package) if not x.version.is_prerelease)
        every = [x for x in final if x.version in bounds and not x.version.local]
        if not every:
            raise BadInput(f"The index has no release of {package}. Check fingerprints.toml.")
        earlier = [release for release in every if release.day and release.day < SINCE]
        return [release for release in every if release not in earlier[:-1]]

    def run(self, release: Release, beside: Run | None = None) -> Run:
        """With `beside`, the release gets that run's Python and other packages where it can."""
        if beside:
            return self._run_in(beside.era, release, beside)
        if release.version not in self._runs:
            self._runs[release.version] = self._best_run(release)
        return self._runs[release.version]

    def _best_run(self, release: Release) -> Run:
        runs = []
        for era in self._eras_for(release):
            runs.append(run := self._run_in(era, release))
            if not (run.error or run.reading.errors):
                break
        return max(runs, key=lambda run: (not run.error, len(run.reading.values)))

    def _eras_for(self, release: Release) -> list[Era | None]:
        """The one that it came out in, then the next, and then the packages of its own day."""
        begun = sum(era.as_of <= (release.day or date.max) for era in self.eras)
        return [*self.eras[max(begun - 1, 0) :][:2], None]

    def _run_in(self, era: Era | None, release: Release, beside: Run | None = None) -> Run:
        wanted = (beside or era or self.entry).python
        if not (pythons := self._pythons(release)):
            return Run(release, wanted or "", error="it has no build that runs on a CPU here")
        python = wanted if wanted in pythons else choose_python(pythons)
        recipe = self._recipe(release, python, era)
        if beside and beside.locked:
            other, lock = beside.locked
            admitted = other.admitted | recipe.admitted
            recipe = replace(recipe, as_of=other.as_of, admitted=admitted, like=(lock,))
        try:
            locked = Locker(self._lock, self.registry).locked(recipe)
        except BuildFailed as error:
            return Run(release, python, error=f"cannot be installed here: {error}")
        named = [*map(package_name, self._requirements(era)), *self.entry.in_step]
        company = {x: locked.lock.versions[x] for x in named if x in locked.lock.versions}
        return self.again(Run(release, python, era, locked, company), 0)

    def again(self, run: Run, number: int = 1) -> Run:
        """In a new process. Runs with different numbers never stand in for each other."""
        assert run.locked
        recipe, lock = run.locked
        smoke = Smoke(
            name="fingerprint",
            command=["python", "fingerprint.py", *self.entry.args],
            env={"PATH": os.defpath, **self.entry.env},  # this machine's tools must not count
        )
        name = f"{run.release.version}-{self.digest[:6]}{lock.content_digest[:6]}-{number}"
        stack = recipe.stack("fingerprint", self.engine.project)
        outcome = self.engine.run(Probe(stack=stack, lock=lock, smoke=smoke, name=name))
        new = replace(run, reading=Reading(), error=None)
        if outcome.error or not outcome.result:
            return replace(new, error=f"cannot be installed here: {outcome.error}")
        if not outcome.passed:
            return replace(new, error=outcome.result.detail or "the script failed")
        try:
            new.reading = parse_reading(outcome.read_log())
        except ValueError as error:
            return replace(new, error=f"the script printed a damaged fingerprint: {error}")
        if not new.reading.values and not new.reading.errors:
            new.error = f"the script printed no line that begins with `{MARK}{{`"
        return new

    def moved(self, old: Run, new: Run) -> dict[str, str]:
        """The packages that differ, other than the one that is meant to and its companion."""
        pair = companion_pair(self.entry.package)
        meant = {self.entry.package, pair.partner if pair and pair.implies_partner else None}
        before, after = old.versions, new.versions
        shared = sorted(before.keys() & after.keys() - meant)
        return {x: f"{before[x]} -> {after[x]}" for x in shared if before[x] != after[x]}

    def _lock(self, recipe: Recipe) -> Lock:
        lock = Locker.on(self.engine, "fingerprint", self.registry).lock(recipe)
        return installable(self.engine, recipe, lock, self._built)

    def _pythons(self, release: Release) -> list[str]:
        pin, pair = {self.entry.package: release.version}, companion_pair(self.entry.package)
        pythons = list(filter(release.is_built_for, PYTHONS))
        if self.entry.alone:
            return pythons
        if self.entry.package in companions().cpu_builds:
            return [python for python in pythons if self._cpu_builds(pin, python)]
        if pair and pair.implies_partner:
            return [python for python in pythons if pairings_for(pin, python, self.registry)]
        return pythons

    def _cpu_builds(self, pins: Mapping[str, Version], python: str) -> dict[str, str]:
        """conda-forge's specs for these very versions, where PyPI has them only with CUDA."""
        return {
            name: build.spec
            for name, version in pins.items()
            if (build := exact_build(name, version, python, self.registry.conda))
        }

    def _requirements(self, era: Era | None) -> list[str]:
        return [*self.entry.requirements, *(era.requirements if era else [])]

    def _recipe(self, release: Release, python: str, era: Era | None) -> Recipe:
        entry, day = self.entry, release.day or date.today()
        lines = [f"{entry.package}=={release.version}", *self._requirements(era)]
        pins = {} if entry.alone else _exact_pins(lines)
        cpu_builds = self._cpu_builds(pins, python)
        given = Packages(
            requirements=[line for line in lines if package_name(line) not in cpu_builds],
            conda=[*entry.conda, *cpu_builds.values()],
            only_binary=self.wheels_only,
            exclude=self._dependencies(release) if entry.alone else [],
        )
        # A later release of what goes in step is made for the package's next release.
        until = day + (timedelta() if entry.in_step else TIME_TO_ADAPT)
        return Recipe(
            python=python,
            given=given,
            fixed=[entry.package],
            pairings=pairings_for(pins, python, self.registry),
            as_of=era.as_of if era else max(until, entry.as_of or date.min),
            admitted={entry.package: day + TIME_TO_ADAPT, **dict.fromkeys(entry.in_step, day)},
        )

    def _dependencies(self, release: Release) -> list[str]:
        wheels = [file for file in release.files if file.package_type == "wheel"]
        names = set(map(package_name, declared_requirements(wheels)))
        return sorted(names - {self.entry.package, *map(package_name, self.entry.requirements)})


def _exact_pins(lines: Sequence[str]) -> dict[str, Version]:
    return {
        package_name(line): version
        for line in lines
        for bound in Requirement(line).specifier
        if bound.operator == "==" and (version := version_of(bound.version))
    }
