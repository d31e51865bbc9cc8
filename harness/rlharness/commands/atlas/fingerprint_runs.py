"""Running one fingerprint in one release, with the same company as its neighbours if possible."""

import os
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property

from packaging.specifiers import SpecifierSet

from rlharness.knowledge.atlas.records import PYTHONS, choose_python
from rlharness.knowledge.fingerprints.readings import MARK, Reading, parse_reading
from rlharness.knowledge.fingerprints.records import Fingerprint
from rlharness.model.errors import BadInput, BuildFailed
from rlharness.model.locks import Lock
from rlharness.model.package_lists import package_name
from rlharness.model.stacks import Packages, Smoke
from rlharness.packages.companions import companion_pair
from rlharness.packages.registry import Registry
from rlharness.packages.releases import Release
from rlharness.registries.wheels import declared_requirements
from rlharness.search.axes import SINCE, companion_of
from rlharness.search.engine import Engine, Probe
from rlharness.search.locks import Built, Locked, Locker, installable
from rlharness.search.moves import TIME_TO_ADAPT
from rlharness.search.recipe import Pairing, Recipe


@dataclass
class Run:
    """The script's run in one release. If there is an `error`, nothing was learned."""

    release: Release
    python: str
    locked: Locked | None = None
    reading: Reading = field(default_factory=Reading)
    error: str | None = None

    @property
    def versions(self) -> dict[str, str]:
        return {"python": self.python, **(self.locked.lock.versions if self.locked else {})}


@dataclass
class Runner:
    """The engine's project holds the script. Its journal spares a release a second first run."""

    entry: Fingerprint
    digest: str
    engine: Engine
    registry: Registry
    wheels_only: list[str]
    _built: Built = field(default_factory=dict)

    @cached_property
    def releases(self) -> list[Release]:
        """Those since 2022, and the last one before, that can be installed here.

        A yanked one counts, since a change may have come with it.
        """
        package, bounds = self.entry.package, SpecifierSet(self.entry.releases)
        final = (x for x in self.registry.of(package) if not x.version.is_prerelease)
        every = [x for x in final if x.version in bounds and not x.version.local]
        if not every:
            raise BadInput(f"The index has no release of {package}. Check fingerprints.toml.")
        earlier = [release for release in every if release.day and release.day < SINCE]
        return [x for x in every if x not in earlier[:-1] and self._pythons(x)]

    def run(self, release: Release, beside: Run | None = None) -> Run:
        """With `beside`, the release gets that run's Python and other packages where it can."""
        pythons = self._pythons(release)
        wanted = beside.python if beside else self.entry.python
        python = wanted if wanted in pythons else choose_python(pythons)
        recipe = self._recipe(release, python)
        if beside and beside.locked:
            recipe = replace(recipe, as_of=beside.locked.recipe.as_of, like=(beside.locked.lock,))
        try:
            locked = Locker(self._lock, self.registry).locked(recipe)
        except BuildFailed as error:
            return Run(release, python, error=f"cannot be installed here: {error}")
        return self.again(Run(release, python, locked), 0)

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
        new = Run(run.release, run.python, run.locked)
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
        package, pythons = self.entry.package, list(filter(release.is_built_for, PYTHONS))
        if (pair := companion_pair(package)) and pair.implies_partner:
            return [python for python in pythons if self._pairings(release, python)]
        return pythons

    def _pairings(self, release: Release, python: str) -> dict[str, Pairing]:
        pair = None if self.entry.alone else companion_pair(self.entry.package)
        pairing = pair and companion_of(pair, release.version, python, self.registry)
        return {self.entry.package: pairing} if pairing else {}

    def _recipe(self, release: Release, python: str) -> Recipe:
        entry = self.entry
        given = Packages(
            requirements=[f"{entry.package}=={release.version}", *entry.requirements],
            conda=entry.conda,
            only_binary=self.wheels_only,
            exclude=self._dependencies(release) if entry.alone else [],
        )
        return Recipe(
            python=python,
            given=given,
            fixed=[entry.package],
            pairings=self._pairings(release, python),
            as_of=max((release.day or date.today()) + TIME_TO_ADAPT, entry.as_of or date.min),
        )

    def _dependencies(self, release: Release) -> list[str]:
        wheels = [file for file in release.files if file.package_type == "wheel"]
        names = set(map(package_name, declared_requirements(wheels)))
        return sorted(names - {self.entry.package, *map(package_name, self.entry.requirements)})
