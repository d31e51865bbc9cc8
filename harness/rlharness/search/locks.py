"""Getting a recipe locked and installed, by repairs that go against no requirement."""

import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

from msgspec import structs
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name, is_normalized_name

from rlharness.model.errors import BuildFailed, SourceBuildFailed, TwoOwners
from rlharness.model.interpreter import PythonVersion
from rlharness.model.locks import Lock, PypiPackage
from rlharness.model.rules import Rule
from rlharness.model.stacks import Packages
from rlharness.packages.releases import Release
from rlharness.search.best_first import search
from rlharness.search.engine import Engine, Probe
from rlharness.search.recipe import (
    Admit,
    AsOf,
    Attempt,
    BuildTools,
    Exclude,
    Recipe,
    Repair,
    Supply,
    WheelsOnly,
    lack_shown_in,
)

# Later ones refuse loose versions in setup.py.
_OLD_TOOLS = ("setuptools<66", "wheel<0.39", "cython<3")
_TOOLS_WITH_2TO3 = ("setuptools<58", "wheel<0.38", "cython<3")
_HIDDEN_BY_DATE = re.compile(r"`([\w.-]+)` was filtered by `exclude-newer")
# Source packages with their build tools, by pin and Python. Learning those takes a whole build.
Built = dict[tuple[str, str], PypiPackage]


class Releases(Protocol):
    def matching(self, name: str, bounds: SpecifierSet, /) -> Sequence[Release]: ...


def build_repairs(releases: Releases, attempt: Attempt) -> Iterator[Repair]:
    """For a recipe that cannot be resolved or installed, the smallest change first."""
    recipe, error = attempt.recipe, attempt.build_error
    if isinstance(error, TwoOwners):
        yield one_owner(recipe, error.packages)
    elif isinstance(error, SourceBuildFailed):
        if lack := lack_shown_in(error):
            yield from supplies(recipe, lack)
        yield from _other_builds(recipe, error, releases)
    if error and recipe.late:
        yield from _for_late_packages(recipe, error)


def one_owner(recipe: Recipe, rivals: Sequence[str]) -> Repair:
    """Of packages that install the same files, leave out the one that matters least."""

    def is_expendable(name: str) -> tuple[bool, ...]:
        from_pypi = is_normalized_name(name)  # one from conda cannot be left out
        return from_pypi, name not in recipe.asked_for(), "nightly" in name, "headless" not in name

    kept, *_, dropped = sorted(rivals, key=is_expendable)
    return Repair(f"left out {dropped}, whose files {kept} has too", Exclude(dropped))


def supplies(recipe: Recipe, lack: Rule) -> Iterator[Repair]:
    """What brings the thing that the machine lacks, unless the recipe has that already."""
    if not (supply := lack.supply):
        return
    is_machines = supply.prefix and not supply.is_display
    if is_machines and not recipe.prefix and shutil.which(program := supply.prefix[0]):
        why = f"ran the command under {program}, which is this machine's and is not locked"
        yield Repair(why, Supply(prefix=supply.prefix))
    if not set(supply.conda) <= set(recipe.conda):
        why = f"took {', '.join(supply.conda)} from conda-forge, as this machine lacks it"
        yield Repair(why, Supply(supply.conda, supply.env, () if is_machines else supply.prefix))


def _other_builds(recipe: Recipe, error: SourceBuildFailed, releases: Releases) -> Iterator[Repair]:
    """uv gives up at a source release that does not build, where another's wheel would do."""
    name, wheels, tools = error.package, [], []
    has_wheels = any(recipe.python in x.wheels for x in releases.matching(name, SpecifierSet()))
    if has_wheels and error.version and name not in recipe.wheels_only:
        why = f"took a wheel of {name}, since its source release {error.version} does not build"
        wheels.append(Repair(why, WheelsOnly(name)))
    for older in (_OLD_TOOLS, _TOOLS_WITH_2TO3)["2to3" in error.output :]:
        if older < recipe.build_tools or not (recipe.build_tools or recipe.given.build_constraints):
            why = f"built source packages with {', '.join(older)}, since {name} needs old tools"
            tools.append(Repair(why, BuildTools(older)))
    likely = PythonVersion(recipe.python).minor < 12  # old setuptools fails on later Pythons
    yield from (*tools[:likely], *wheels, *tools[likely:])


def _for_late_packages(recipe: Recipe, error: BuildFailed) -> Iterator[Repair]:
    """A release that is younger than the recipe's day may need others that are younger too."""
    day = max(recipe.late.values())
    hidden = [canonicalize_name(name) for name in _HIDDEN_BY_DATE.findall(error.output)]
    if names := [name for name in dict.fromkeys(hidden) if recipe.late.get(name) != day]:
        why = f"took {', '.join(names)} as of {day}, for {', '.join(recipe.late)}"
        yield Repair(why, *(Admit(name, day) for name in names))
    if names or (isinstance(error, SourceBuildFailed) and error.package in recipe.late):
        yield Repair(f"moved the date to {day}, for {', '.join(recipe.late)}", AsOf(day))


def installable(engine: Engine, recipe: Recipe, lock: Lock, built: Built) -> Lock:
    """A lock of versions only, with the tools that its source packages need."""
    for package in lock.pypi:
        if package.source and (key := (package.hashed_pin, recipe.python)) not in built:
            alone = Packages(
                requirements=[package.pin],
                exclude=sorted(lock.versions.keys() - {package.name}),
                build_constraints=list(recipe.build_tools),
            )
            stack = replace(recipe.stack("probe", engine.project), packages=alone)
            full = engine.lock(Probe(stack=stack))
            built[key] = next(x for x in full.pypi if x.name == package.name)
    pypi = [built.get((package.hashed_pin, recipe.python), package) for package in lock.pypi]
    return structs.replace(lock, pypi=pypi)


class Locked(NamedTuple):
    recipe: Recipe
    lock: Lock


@dataclass
class Locker:
    """A bench that runs nothing: a recipe works if `lock` gives its versions."""

    lock: Callable[[Recipe], Lock]
    releases: Releases
    _errors: list[BuildFailed] = field(default_factory=list)

    @classmethod
    def on(cls, engine: Engine, stack_id: str, releases: Releases) -> "Locker":
        def lock(recipe: Recipe) -> Lock:
            stack = recipe.stack(stack_id, engine.project)
            return engine.lock(Probe(stack=stack, like=list(recipe.like), versions_only=True))

        return cls(lock, releases)

    def attempt(self, recipe: Recipe) -> Attempt:
        try:
            return Attempt(recipe, lock=self.lock(recipe))
        except BuildFailed as error:
            self._errors.append(error)
            return Attempt(recipe, str(error), build_error=error)

    def apply(self, attempt: Attempt, repair: Repair) -> Recipe | None:
        return attempt.repaired(repair)

    def locked(self, recipe: Recipe) -> Locked:
        """With the repairs that it needs for that. If none helps, its first error is raised."""
        self._errors.clear()
        found = search([recipe], self, [lambda x: build_repairs(self.releases, x)], 1).attempt
        if found.lock is None:
            raise self._errors[0]
        return Locked(found.recipe, found.lock)

    def first(self, start: Locked, repairs: Iterable[Repair]) -> Locked | None:
        """With the first of these repairs that can be locked. The other versions hold."""
        recipe = replace(start.recipe, like=(start.lock,))
        for repair in repairs:
            if all(map(recipe.allows, repair.changes)):
                with suppress(BuildFailed):
                    return self.locked(recipe.apply(repair))
        return None
