"""Measuring one square, so that a failure is charged to the pair only if the pair caused it."""

import os
import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from pathlib import Path

from msgspec import structs
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from rlharness.experiments.atlas.axes import choose_python, companion_of, companion_pair
from rlharness.experiments.atlas.blame import Blame, blame
from rlharness.experiments.engine import Engine, Probe
from rlharness.experiments.journal import Outcome
from rlharness.knowledge.atlas.grid import Position
from rlharness.knowledge.atlas.records import Measurement, Status
from rlharness.knowledge.atlas.store import Atlas
from rlharness.knowledge.atlas.table import Table
from rlharness.model.errors import BuildFailed, Unresolvable
from rlharness.model.locks import Lock, PypiPackage
from rlharness.model.stacks import Packages, Smoke, Stack
from rlharness.packages.registry import Registry
from rlharness.packages.releases import Release
from rlharness.system.files import MIB, read_bytes, replace_file

MOST_MOVES = 4
_MOST_ADDED = 12
_TIME_TO_ADAPT = timedelta(days=14)  # third packages are first taken as of this long after the pair
_A_WHILE = timedelta(days=180)
_PATH = re.compile(r" \(<env>/\S+\)")
# Source packages with their build tools, by pin and Python. Learning those takes a whole build.
Built = dict[tuple[str, str], PypiPackage]


@dataclass(frozen=True)
class _Recipe:
    """The pair's environment so far."""

    as_of: date | None
    added: tuple[str, ...] = ()
    moved: dict[str, str] = field(default_factory=dict)
    like: tuple[Lock, ...] = ()


class Trial:
    """The runs that settle one square. Call `measure` once."""

    def __init__(
        self,
        engine: Engine,
        registry: Registry,
        atlas: Atlas,
        table: Table,
        at: Position,
        built: Built,
    ) -> None:
        self.engine, self.registry, self.atlas, self.built = engine, registry, atlas, built
        self.library, self.partner = table.library, table.partner
        self.row, self.column = table.rows[at[0]], table.columns[at[1]]
        self.pair = {self.library: self.row, self.partner: self.column}
        self.entry = atlas.entry(self.library)
        self.python = choose_python(self.row.pythons & self.column.pythons)
        self.companions = {
            name: companion
            for name, release in self.pair.items()
            if (pair := companion_pair(name))
            and (companion := companion_of(pair, Version(release.version), self.python, registry))
        }
        self.undeclared: dict[str, list[str]] = {}
        self.left: dict[str, SpecifierSet] = {}  # of each third package, the versions still to try
        self.recipe = _Recipe(max(self.row.day, self.column.day) + _TIME_TO_ADAPT)
        self.runs = 0

    def measure(self) -> Measurement:
        try:
            return self._search(self._first_lock())
        except BuildFailed as error:
            return self._result("unknown", f"cannot be installed here: {error}")

    def _search(self, lock: Lock) -> Measurement:
        moves, last_error = 0, None
        while not (outcome := self._run(lock)).passed:
            assert outcome.result
            error = outcome.cause.line if outcome.cause else outcome.result.detail
            if outcome.result.reason not in ("import", "crash"):  # a timeout proves nothing
                return self._result("unknown", error)
            found = blame(outcome.cause, lock.versions) if outcome.cause else Blame([])
            if found.absent:
                if not self._add_undeclared(found, lock):
                    return self._result("unknown", error)
                lock = self._adopt(replace(self.recipe, like=(lock,)))
                continue
            if found.provider and not found.user:
                return self._result("unknown", f"the probe does not suit this release: {error}")
            suspects = [found.provider, found.user] if found.provider else found.callers[:2]
            thirds = [name for name in suspects if name and self._is_third(name)]
            if not thirds or (error == last_error and not found.provider):
                return self._result("fails", error)
            if moves == MOST_MOVES:
                return self._result("unknown", error, thirds[0])
            if (moved := self._move_a_third(found, lock)) is None:
                return self._result("fails" if len(thirds) == 1 else "unknown", error, thirds[0])
            lock, moves, last_error = moved, moves + 1, error
        return self._result("works")

    def _result(
        self, status: Status, error: str | None = None, through: str | None = None
    ) -> Measurement:
        return Measurement(
            version=self.row.version,
            against=self.column.version,
            status=status,
            python=self.python,
            date=date.today(),
            runs=self.runs,
            error=error and _PATH.sub("", " ".join(error.split()))[:240],
            through=through,
            moved=self.recipe.moved,
            undeclared=self.undeclared,
        )

    def _run(self, lock: Lock) -> Outcome:
        # Under its own name the script would hide the library that it imports.
        script = f"probe-{self.library}.py"
        replace_file(self.engine.project / script, read_bytes(Path(self.entry.probe), MIB))
        smoke = Smoke(
            name="probe", command=["python", script, self.partner], env={"PATH": os.defpath}
        )
        name = "-".join(f"{name}-{one.version}" for name, one in self.pair.items())
        stack, lock = self._stack(self.recipe), self._installable(lock)
        outcome = self.engine.run(Probe(stack=stack, lock=lock, smoke=smoke, name=name))
        if outcome.error:
            raise outcome.error
        self.runs += 1
        return outcome

    def _installable(self, lock: Lock) -> Lock:
        """The lock with the tools that its source packages need."""
        for one in lock.pypi:
            if one.source and (key := (one.hashed_pin, self.python)) not in self.built:
                alone = replace(
                    self._stack(self.recipe),
                    packages=Packages(
                        requirements=[one.pin], exclude=sorted(lock.versions.keys() - {one.name})
                    ),
                )
                full = self.engine.lock(Probe(stack=alone))
                self.built[key] = next(x for x in full.pypi if x.name == one.name)
        pypi = [self.built.get((one.hashed_pin, self.python), one) for one in lock.pypi]
        return structs.replace(lock, pypi=pypi)

    def _stack(self, recipe: _Recipe, *, partner_alone: bool = False) -> Stack:
        extras = f"[{','.join(self.entry.extras)}]" if self.entry.extras else ""
        packages = Packages(only_binary=self.atlas.wheels_only)
        packages.requirements = [f"{self.partner}=={self.column.version}"]
        if not partner_alone:
            packages.requirements += [f"{self.library}{extras}=={self.row.version}"]
            packages.requirements += [*self.entry.requirements, *recipe.added]
        packages.constraints = [f"{name}=={version}" for name, version in recipe.moved.items()]
        for name, release, from_conda in self.companions.values():
            if from_conda:
                packages.conda.append(f"{name}=={release.version}")
            elif recipe.as_of and release.day and release.day > recipe.as_of:
                packages.exclude.append(name)  # uploaded late, so `_lock` adds it afterwards
            else:
                packages.requirements.append(f"{name}=={release.version}")
        folder, as_of = self.engine.project, recipe.as_of
        return Stack(id="probe", python=self.python, folder=folder, as_of=as_of, packages=packages)

    def _lock(self, recipe: _Recipe) -> Lock:
        stack = self._stack(recipe)
        lock = self.engine.lock(Probe(stack=stack, like=list(recipe.like), versions_only=True))
        if stack.packages.exclude:
            return self._lock(replace(recipe, as_of=None, like=(lock,)))
        return lock

    def _adopt(self, recipe: _Recipe) -> Lock:
        lock, self.recipe = self._lock(recipe), recipe
        return lock

    def _first_lock(self) -> Lock:
        """What the partner needs is as of its own day, and the rest as of the newer of the two."""
        alone = self._stack(_Recipe(self.column.day + _TIME_TO_ADAPT), partner_alone=True)
        base = self.engine.run(Probe(stack=alone, versions_only=True)).lock
        if added := self.atlas.undeclared(self.library, self.row.version):
            self.undeclared[f"{self.library}=={self.row.version}"] = added
        recipe = replace(self.recipe, added=tuple(added), like=(base,) if base else ())
        try:
            lock = self._adopt(recipe)
        except Unresolvable:  # PyPI may have deleted what there was on that day
            lock = self._adopt(replace(recipe, as_of=None))
        for name in self.atlas.libraries:
            if name in lock.versions and self._is_third(name):
                lock = self._avoid_known_clash(name, lock)
        return lock

    def _avoid_known_clash(self, name: str, lock: Lock) -> Lock:
        """If the atlas says that this package fails here, take the nearest release that works."""
        now = Version(lock.versions[name])
        if self._known_status(name, now) != "fails":
            return lock
        good = [x for x in self._releases(name) if self._known_status(name, x.version) == "works"]
        nearest = [x for x in good if x.version > now][:1] + [x for x in good if x.version < now][
            -1:
        ]
        for release in nearest:
            if (recipe := self._with(name, release, lock)) is not None:
                return self._adopt(recipe)
        return lock

    def _known_status(self, name: str, version: Version) -> Status:
        if self.partner not in self.atlas.entry(name).against:
            return "unknown"
        return self.atlas.table(name, self.partner).status(str(version), self.column.version)

    def _add_undeclared(self, found: Blame, lock: Lock) -> bool:
        name, added = found.package_to_add, self.recipe.added
        if not name or name in lock.versions or name in added or len(added) >= _MOST_ADDED:
            return False
        if found.user:
            pin = f"{found.user}=={lock.versions[found.user]}"
            self.undeclared[pin] = sorted([*self.undeclared.get(pin, []), name])
        self.recipe = replace(self.recipe, added=(*added, name))
        return True

    def _is_third(self, name: str) -> bool:
        return name not in self.pair and all(x.name != name for x in self.companions.values())

    def _move_a_third(self, found: Blame, lock: Lock) -> Lock | None:
        for name, day in self._moves(found, lock):
            if self._is_third(name) and (moved := self._move_toward(name, day, lock)):
                return moved
        return None

    def _moves(self, found: Blame, lock: Lock) -> Iterator[tuple[str, date]]:
        """Packages, and the day whose release of each may cure the error: the likeliest first."""
        if found.provider and found.user:
            provided, used = (self._day(name, lock) for name in (found.provider, found.user))
            yield found.provider, used
            yield found.user, provided
            if used <= provided + _TIME_TO_ADAPT:  # the name is gone, and its user must catch up
                yield found.provider, used - _A_WHILE
                for name in found.callers:
                    if name != found.provider and self._day(name, lock) < date.today():
                        yield name, max(provided, self._day(name, lock)) + _A_WHILE
                        yield name, date.today()
            else:
                yield found.user, provided - _A_WHILE
        else:
            for name in found.callers[:2]:
                for day in (self.column.day, self.row.day, self.column.day + _A_WHILE):
                    yield name, day

    def _day(self, name: str, lock: Lock) -> date:
        """When the locked release came out. A companion counts as the package that it serves."""
        name = next((key for key, one in self.companions.items() if one.name == name), name)
        version = Version(lock.versions[name])
        days = (one.day for one in self.registry.releases(name) if one.version == version)
        return next(days, None) or self.column.day

    def _releases(self, name: str) -> list[Release]:
        left = self.left.get(name, SpecifierSet())
        return [one for one in self.registry.matching(name, left) if one.is_built_for(self.python)]

    def _move_toward(self, name: str, day: date, lock: Lock) -> Lock | None:
        """A lock with the release of that day, or the nearest to it that the others allow."""
        now = Version(lock.versions[name])
        usable = [x for x in self._releases(name) if self._known_status(name, x.version) != "fails"]
        then = [x.version for x in self.registry.releases(name) if x.day and x.day <= day]
        target = max((x for x in then if now.is_prerelease or not x.is_prerelease), default=None)
        if target is None or target < now:
            way = [x for x in usable if x.version < now and (not target or x.version >= target)]
        else:
            way = [x for x in reversed(usable) if now < x.version <= target]
        if way and not self._with(name, way[0], lock):
            way = way[bisect_left(way, True, 1, key=lambda x: bool(self._with(name, x, lock))) :]
        if not way or not (recipe := self._with(name, way[0], lock)):
            return None
        side = SpecifierSet(f"{'<' if way[0].version < now else '>'}{now}")
        self.left[name] = self.left.get(name, SpecifierSet()) & side
        return self._adopt(recipe)

    def _with(self, name: str, release: Release, lock: Lock) -> _Recipe | None:
        """The recipe with that release, and otherwise like `lock`. None if it cannot be locked."""
        as_of, moved = self.recipe.as_of, self.recipe.moved | {name: str(release.version)}
        as_of = as_of and max(as_of, release.day or as_of)
        recipe = replace(self.recipe, as_of=as_of, moved=moved, like=(lock,))
        try:
            self._lock(recipe)
        except BuildFailed:
            return None
        return recipe
