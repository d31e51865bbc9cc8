"""Curing a failed run by adding a package, or by moving one that the experiment is not about."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from itertools import pairwise

from packaging.specifiers import SpecifierSet
from packaging.utils import is_normalized_name
from packaging.version import Version

from rlharness.knowledge.atlas.records import Status
from rlharness.model.errors import BuildFailed, SourceBuildFailed
from rlharness.model.locks import Lock
from rlharness.model.package_lists import combine, package_name
from rlharness.model.stacks import Packages, Stack
from rlharness.packages.registry import Registry
from rlharness.packages.releases import Release
from rlharness.search.axes import Companion
from rlharness.search.blame import Blame
from rlharness.search.engine import Engine, Probe

TIME_TO_ADAPT = timedelta(days=14)  # that other packages are given, after a release
A_WHILE = timedelta(days=180)
# Later ones refuse loose versions in setup.py; and the oldest here is the last with `use_2to3`.
OLDER_BUILD_TOOLS = (
    ("setuptools<66", "wheel<0.39", "cython<3"),
    ("setuptools<58", "wheel<0.38", "cython<3"),
)
_MOST_ADDED = 12


def by_importance(rivals: Sequence[str], asked: Collection[str]) -> list[str]:
    """Packages that install the same files, with the one to leave out last."""

    def is_expendable(name: str) -> tuple[bool, ...]:
        from_pypi = is_normalized_name(name)  # one from conda cannot be left out
        return from_pypi, name not in asked, "nightly" in name, "headless" not in name

    return sorted(rivals, key=is_expendable)


@dataclass(frozen=True)
class Recipe:
    """How an environment differs from what was first asked for."""

    as_of: date | None = None
    added: tuple[str, ...] = ()
    moved: dict[str, str] = field(default_factory=dict)
    like: tuple[Lock, ...] = ()


@dataclass
class Repairs:
    """The recipe so far. A *third* package is one that is neither `fixed` nor a companion."""

    engine: Engine
    registry: Registry
    base: Stack
    fixed: Collection[str]
    companions: Mapping[str, Companion]  # by the package that each serves
    known_status: Callable[[str, Version], Status]  # of a third package's release, in this company
    days: Sequence[date]  # whose releases to try when the error does not show what is lacking
    recipe: Recipe = field(default_factory=Recipe)
    # Of each third package, the versions still to try.
    _left: dict[str, SpecifierSet] = field(default_factory=dict)

    def stack(self, recipe: Recipe) -> Stack:
        packages = Packages(requirements=list(recipe.added))
        packages.constraints = [f"{name}=={version}" for name, version in recipe.moved.items()]
        for name, release, from_conda in self.companions.values():
            if from_conda:
                packages.conda.append(f"{name}=={release.version}")
            elif recipe.as_of and release.day and release.day > recipe.as_of:
                packages.exclude.append(name)  # uploaded late, so `lock` adds it afterwards
            else:
                packages.requirements.append(f"{name}=={release.version}")
        return replace(
            self.base, as_of=recipe.as_of, packages=combine(self.base.packages, packages)
        )

    def lock(self, recipe: Recipe) -> Lock:
        """Only its versions: no source package is built."""
        stack = self.stack(recipe)
        try:
            lock = self.engine.lock(Probe(stack=stack, like=list(recipe.like), versions_only=True))
        except SourceBuildFailed:
            if not self.take_older_build_tools():
                raise
            return self.lock(recipe)
        if stack.packages.exclude != self.base.packages.exclude:
            return self.lock(replace(recipe, as_of=None, like=(lock,)))
        return lock

    def take_older_build_tools(self) -> bool:
        """Old source packages, such as gym 0.21, need them. False if they cannot help."""
        if self.base.packages.build_constraints or int(self.base.python[2:]) >= 12:
            return False
        tools = Packages(build_constraints=list(OLDER_BUILD_TOOLS[0]))
        self.base = replace(self.base, packages=combine(self.base.packages, tools))
        return True

    def take_wheels_of(self, package: str) -> bool:
        """Pass over a third package's source archives, as one does not build. False if done."""
        if not self.is_third(package) or package in self.base.packages.only_binary:
            return False
        wheels = Packages(only_binary=[package])
        self.base = replace(self.base, packages=combine(self.base.packages, wheels))
        return True

    def leave_out_one_of(self, rivals: Sequence[str], lock: Lock) -> Lock | None:
        """Of packages that install the same files. None if all were asked for."""
        asked = list(map(package_name, self.base.packages.requirements))
        spare = by_importance(rivals, asked)[-1]
        if spare in asked or not self.is_third(spare):
            return None
        dropped = Packages(exclude=[spare])
        self.base = replace(self.base, packages=combine(self.base.packages, dropped))
        return self.adopt(replace(self.recipe, like=(lock,)))

    def keep_within(self, bound: str, lock: Lock) -> Lock:
        """A lock that also meets this constraint, or the same one if the others forbid that."""
        before = self.base
        self.base = replace(
            before, packages=combine(before.packages, Packages(constraints=[bound]))
        )
        try:
            return self.adopt(self.recipe)
        except BuildFailed:
            self.base = before
            return lock

    def adopt(self, recipe: Recipe) -> Lock:
        lock, self.recipe = self.lock(recipe), recipe
        return lock

    def is_third(self, name: str) -> bool:
        return name not in self.fixed and all(x.name != name for x in self.companions.values())

    def add(self, name: str | None, lock: Lock) -> Lock | None:
        """A lock like this one that also has the package, unless adding it cannot help."""
        added = self.recipe.added
        if not name or name in lock.versions or name in added or len(added) >= _MOST_ADDED:
            return None
        return self.adopt(replace(self.recipe, added=(*added, name), like=(lock,)))

    def avoid_known_clashes(self, names: Iterable[str], lock: Lock) -> Lock:
        for name in names:
            if name in lock.versions and self.is_third(name):
                lock = self._avoid_known_clash(name, lock)
        return lock

    def _avoid_known_clash(self, name: str, lock: Lock) -> Lock:
        """If this package is known to fail here, take the nearest release that works."""
        now = Version(lock.versions[name])
        if self.known_status(name, now) != "fails":
            return lock
        good = [x for x in self._releases(name) if self.known_status(name, x.version) == "works"]
        newer, older = [x for x in good if x.version > now], [x for x in good if x.version < now]
        for release in newer[:1] + older[-1:]:
            if (recipe := self._with(name, release, lock)) is not None:
                return self.adopt(recipe)
        return lock

    def move_a_third(self, found: Blame, lock: Lock) -> Lock | None:
        for name, day in self._moves(found, lock):
            if self.is_third(name) and (moved := self._move_toward(name, day, lock)):
                return moved
        return None

    def _moves(self, found: Blame, lock: Lock) -> Iterator[tuple[str, date]]:
        """Packages, and the day whose release of each may cure the error: the likeliest first."""
        if found.provider and found.user:
            provided, used = (self._day(name, lock) for name in (found.provider, found.user))
            yield found.provider, used
            yield found.user, provided
            if used <= provided + TIME_TO_ADAPT:  # the name is gone, and its user must catch up
                yield found.provider, used - A_WHILE
                for name in found.callers:
                    if name != found.provider and self._day(name, lock) < date.today():
                        yield name, max(provided, self._day(name, lock)) + A_WHILE
                        yield name, date.today()
            else:
                yield found.user, provided - A_WHILE
        else:
            for callee, caller in pairwise(found.callers[:2]):
                yield callee, self._day(caller, lock)
            for name in found.callers[:2]:
                for day in self.days:
                    yield name, day

    def _day(self, name: str, lock: Lock) -> date:
        """When the locked release came out. A companion counts as the package that it serves."""
        name = next((key for key, one in self.companions.items() if one.name == name), name)
        version = Version(lock.versions[name])
        days = (one.day for one in self.registry.releases(name) if one.version == version)
        return next(days, None) or self.days[0]

    def _releases(self, name: str) -> list[Release]:
        left = self.registry.matching(name, self._left.get(name, SpecifierSet()))
        return [one for one in left if one.is_built_for(self.base.python)]

    def _move_toward(self, name: str, day: date, lock: Lock) -> Lock | None:
        """A lock with the release of that day, or the nearest to it that the others allow."""
        now = Version(lock.versions[name])
        usable = [x for x in self._releases(name) if self.known_status(name, x.version) != "fails"]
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
        self._left[name] = self._left.get(name, SpecifierSet()) & side
        return self.adopt(recipe)

    def _with(self, name: str, release: Release, lock: Lock) -> Recipe | None:
        """The recipe with that release, and otherwise like `lock`. None if it cannot be locked."""
        as_of, moved = self.recipe.as_of, self.recipe.moved | {name: str(release.version)}
        as_of = as_of and max(as_of, release.day or as_of)
        recipe = replace(self.recipe, as_of=as_of, moved=moved, like=(lock,))
        try:
            self.lock(recipe)
        except BuildFailed:
            return None
        return recipe
