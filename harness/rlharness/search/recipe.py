"""A recipe for an environment, the changes that can be made to one, and an attempt at one."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from rlharness.knowledge.diagnosis.attribution import Attribution, attribute
from rlharness.knowledge.rules import load_rules
from rlharness.logs.exits import last_error_line, usage_error
from rlharness.logs.signatures import shows_in
from rlharness.logs.tracebacks import Failure, gist_of
from rlharness.model.errors import BuildFailed, SourceBuildFailed
from rlharness.model.locks import Lock
from rlharness.model.package_lists import combine, package_name
from rlharness.model.results import CellResult, Finding
from rlharness.model.rules import Rule
from rlharness.model.stacks import Packages, Patch, Stack
from rlharness.model.targets import Device
from rlharness.packages.releases import Release
from rlharness.search.best_first import SURE, Cost
from rlharness.search.journal import Outcome

T = TypeVar("T")


class Change(ABC):
    @abstractmethod
    def applied_to(self, recipe: "Recipe") -> "Recipe": ...


class Repair:
    """Changes that belong together, and the reason that the user is given for them."""

    def __init__(self, why: str | None, *changes: Change, cost: Cost = SURE) -> None:
        self.why, self.changes, self.cost = why, changes, cost


@dataclass(frozen=True, kw_only=True)
class Recipe:
    python: str
    device: Device = "cpu"
    given: Packages = field(default_factory=Packages)  # no repair takes anything away from these
    fixed: Collection[str] = ()  # and none changes these packages
    as_of: date | None = None
    admitted: dict[str, date] = field(default_factory=dict)
    requirements: dict[str, Requirement] = field(default_factory=dict)
    bounds: dict[str, SpecifierSet] = field(default_factory=dict)
    moved: dict[str, str] = field(default_factory=dict)
    overrides: dict[str, str] = field(default_factory=dict)
    pairings: dict[str, "Pairing"] = field(default_factory=dict)  # by the package that is served
    cpu_builds: Mapping[str, str] | None = None  # None until they are chosen
    exclude: tuple[str, ...] = ()
    wheels_only: tuple[str, ...] = ()
    build_tools: tuple[str, ...] = ()
    conda: tuple[str, ...] = ()  # what the machine lacks
    env: dict[str, str] = field(default_factory=dict)  # what makes the command use that
    prefix: tuple[str, ...] = ()  # words that go before the command
    installs_project: bool = False
    patches: tuple[Patch, ...] = ()
    like: tuple[Lock, ...] = ()  # their versions hold where they can
    history: tuple[Repair, ...] = ()
    after: "Attempt | None" = None  # the run whose error it is meant to cure

    def apply(self, repair: Repair) -> "Recipe":
        recipe = self
        for change in repair.changes:
            recipe = change.applied_to(recipe)
        return replace(recipe, history=(*self.history, repair))

    def with_supplies_of(self, other: "Recipe") -> "Recipe":
        """With the repairs of another recipe that hold whatever the versions are."""
        recipe = self
        for repair in other.history:
            kinds = (isinstance(x, Supply | BuildTools | InstallProject) for x in repair.changes)
            if repair.changes and all(kinds):
                recipe = recipe.apply(repair)
        return recipe

    def allows(self, change: Change) -> bool:
        is_given = isinstance(change, Exclude) and change.name in self.asked_for(only_given=True)
        return not (is_given or (isinstance(change, PackageChange) and change.name in self.fixed))

    def asked_for(self, *, only_given: bool = False) -> list[str]:
        given = list(map(package_name, self.given.requirements))
        return given if only_given else [*given, *self.requirements]

    def pairing_of(self, name: str) -> "Pairing | None":
        return next((x for x in self.pairings.values() if name in (x.package, x.partner)), None)

    @property
    def late(self) -> dict[str, date]:
        """The packages that have a later day than the others."""
        uploads = {x.partner: x.uploaded for x in self.pairings.values() if x.uploaded}
        return {x: day for x, day in (self.admitted | uploads).items() if day > (self.as_of or day)}

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(repair.why for repair in self.history if repair.why))

    @property
    def additions(self) -> dict[str, str | None]:
        """The packages that repairs added, and did not only bound, each with the first reason."""
        return {
            change.name: repair.why
            for repair in reversed(self.history)
            for change in repair.changes
            if isinstance(change, Require) and change.name in self.requirements.keys() - self.bounds
        }

    def stack(self, name: str, folder: Path) -> Stack:
        recipe = self
        for pairing in self.pairings.values():
            recipe = pairing.pinned_in(recipe)
        for package, spec in (self.cpu_builds or {}).items():
            recipe = recipe.apply(Repair(None, Drop(package), Supply([spec])))
            recipe = replace(recipe, overrides=_without(recipe.overrides, package))
        packages = Packages(
            requirements=list(map(str, recipe.requirements.values())),
            overrides=list(recipe.overrides.values()),
            constraints=[f"{package}=={version}" for package, version in self.moved.items()],
            only_binary=list(self.wheels_only),
            build_constraints=list(self.build_tools),
            conda=list(recipe.conda),
            exclude=list(self.exclude),
        )
        return Stack(
            id=name,
            python=self.python,
            folder=folder,
            as_of=self.as_of,
            as_of_packages=self.late,
            packages=combine(self.given, packages),
            patches=list(self.patches),
        )


def _without(entries: Mapping[str, T], name: str) -> dict[str, T]:
    return {other: entry for other, entry in entries.items() if other != name}


@dataclass(frozen=True)
class PackageChange(Change):
    name: str


@dataclass(frozen=True)
class Require(PackageChange):
    """It takes the place of an earlier requirement, but keeps that one's extras."""

    versions: SpecifierSet | str = ""
    extras: Collection[str] = ()
    url: str | None = None

    @classmethod
    def of(cls, wanted: Requirement) -> "Require":
        return cls(wanted.name, wanted.specifier, wanted.extras, wanted.url)

    def applied_to(self, recipe: Recipe) -> Recipe:
        wanted, earlier = Requirement(self.name), recipe.requirements.get(self.name)
        wanted.specifier, wanted.url = SpecifierSet(str(self.versions)), self.url
        wanted.extras = {*self.extras, *(earlier.extras if earlier else ())}
        return replace(recipe, requirements=recipe.requirements | {self.name: wanted})


@dataclass(frozen=True)
class Drop(PackageChange):
    """It is no longer asked for, though another package may still bring it."""

    def applied_to(self, recipe: Recipe) -> Recipe:
        return replace(recipe, requirements=_without(recipe.requirements, self.name))


@dataclass(frozen=True)
class Exclude(PackageChange):
    """It is left out, whichever package asks for it."""

    def applied_to(self, recipe: Recipe) -> Recipe:
        return replace(Drop(self.name).applied_to(recipe), exclude=(*recipe.exclude, self.name))


@dataclass(frozen=True)
class Override(PackageChange):
    """These versions hold against what any package asks for."""

    versions: SpecifierSet | str

    def applied_to(self, recipe: Recipe) -> Recipe:
        override = {self.name: f"{self.name}{self.versions}"}
        return replace(recipe, overrides=recipe.overrides | override)


@dataclass(frozen=True)
class Bound(PackageChange):
    """Only these versions can work. Earlier choices give way, and later repairs keep to it."""

    versions: SpecifierSet

    def applied_to(self, recipe: Recipe) -> Recipe:
        pairing = recipe.pairing_of(self.name)
        return replace(
            recipe,
            bounds=recipe.bounds | {self.name: self.versions},
            moved=_without(recipe.moved, self.name),
            overrides=_without(recipe.overrides, self.name),
            pairings=_without(recipe.pairings, pairing.package) if pairing else recipe.pairings,
        )


@dataclass(frozen=True)
class Move(PackageChange):
    """It has this release, if anything brings it."""

    release: Release

    def applied_to(self, recipe: Recipe) -> Recipe:
        moved = recipe.moved | {self.name: str(self.release.version)}
        return replace(Admit(self.name, self.release.day).applied_to(recipe), moved=moved)


@dataclass(frozen=True)
class WheelsOnly(PackageChange):
    def applied_to(self, recipe: Recipe) -> Recipe:
        return replace(recipe, wheels_only=(*recipe.wheels_only, self.name))


@dataclass(frozen=True)
class Admit(PackageChange):
    """Its releases count up to this day, and every other package keeps the recipe's."""

    day: date | None

    def applied_to(self, recipe: Recipe) -> Recipe:
        days = filter(None, [self.day, recipe.admitted.get(self.name), date.min])
        return replace(recipe, admitted=recipe.admitted | {self.name: max(days)})


@dataclass(frozen=True)
class AsOf(Change):
    day: date | None

    def applied_to(self, recipe: Recipe) -> Recipe:
        return replace(recipe, as_of=self.day)


@dataclass(frozen=True)
class Python(Change):
    """What was chosen for another Python is chosen again."""

    version: str

    def applied_to(self, recipe: Recipe) -> Recipe:
        return replace(recipe, python=self.version, pairings={}, cpu_builds=None, moved={}, like=())


@dataclass(frozen=True)
class Unlock(Change):
    """The versions of the last lock no longer hold."""

    def applied_to(self, recipe: Recipe) -> Recipe:
        return replace(recipe, like=())


@dataclass(frozen=True)
class BuildTools(Change):
    constraints: tuple[str, ...]

    def applied_to(self, recipe: Recipe) -> Recipe:
        return replace(recipe, build_tools=self.constraints)


@dataclass(frozen=True)
class Supply(Change):
    """What the machine lacks."""

    conda: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    prefix: Sequence[str] = ()

    def applied_to(self, recipe: Recipe) -> Recipe:
        conda, env = (*recipe.conda, *self.conda), {**recipe.env, **self.env}
        return replace(recipe, conda=conda, env=env, prefix=recipe.prefix or tuple(self.prefix))


@dataclass(frozen=True)
class InstallProject(Change):
    def applied_to(self, recipe: Recipe) -> Recipe:
        return replace(recipe, installs_project=True)


@dataclass(frozen=True)
class TakeCpuBuilds(Change):
    """These packages come from conda-forge, each by its spec there. The rest come from PyPI."""

    specs: Mapping[str, str]

    def applied_to(self, recipe: Recipe) -> Recipe:
        return replace(recipe, cpu_builds=self.specs)


@dataclass(frozen=True, kw_only=True)
class Pairing(Change):
    """A package gets the build that it cannot run without, as jax gets its jaxlib."""

    package: str
    version: Version | None = None  # None leaves the package's own requirement as it is
    partner: str
    partner_version: Version
    from_conda: bool
    uploaded: date | None = None  # the partner, which may have come long after the package
    is_forced: bool = False  # it holds against a dependency's pin

    def applied_to(self, recipe: Recipe) -> Recipe:
        return replace(recipe, pairings=recipe.pairings | {self.package: self})

    def pinned_in(self, recipe: Recipe) -> Recipe:
        """Only for a stack: the recipe keeps what was asked for, to pair it anew after a fix."""
        asked, pin = recipe.requirements.get(self.package), f"=={self.partner_version}"
        changes: list[Change] = [Drop(self.partner)]
        if self.version and not (asked and asked.url):
            changes.append(Require(self.package, f"=={self.version}"))
        changes += [Supply([self.partner + pin]) if self.from_conda else Require(self.partner, pin)]
        recipe = recipe.apply(Repair(None, *changes))
        both = {
            x: str(one) for x, one in recipe.requirements.items() if recipe.pairing_of(x) is self
        }
        return replace(recipe, overrides=recipe.overrides | both) if self.is_forced else recipe


@dataclass(eq=False, repr=False)
class Attempt:
    """A recipe that was tried, and what came of it."""

    recipe: Recipe
    error: str | None = None  # None if it worked
    is_run: bool = False
    build_error: BuildFailed | None = None
    lock: Lock | None = None
    versions: Mapping[str, str] = field(default_factory=dict)
    cause: Failure | None = None  # the exception that the command died of
    refusal: str | None = None  # the line in which the command refused its own arguments
    findings: list[Finding] = field(default_factory=list)
    result: CellResult | None = None  # None if the command never started
    is_resumed: bool = False  # an earlier search ran it

    @classmethod
    def of(cls, recipe: Recipe, outcome: Outcome) -> "Attempt":
        lock, result = outcome.lock, outcome.result
        attempt = cls(recipe, lock=lock, versions=lock.versions if lock else {})
        attempt.is_resumed = outcome.resumed
        if outcome.error:
            attempt.error, attempt.build_error = str(outcome.error), outcome.error
        elif result:
            attempt.error = None if outcome.passed else result.detail or "It failed."
            attempt.is_run, attempt.result = True, result
            attempt.cause, attempt.findings = outcome.cause, result.findings
            if result.reason == "crash" and not outcome.cause:
                log = outcome.read_log()
                attempt.refusal = usage_error(log)
                if said := attempt.refusal or last_error_line(log):
                    attempt.error = f"{attempt.error}: {said}"
        return attempt

    @property
    def symptom(self) -> str | None:
        if isinstance(error := self.build_error, SourceBuildFailed):
            lack = lack_shown_in(error)
            return f"build {error.package}" + (f" without {lack.id}" if lack else "")
        if error:
            return uv_cause(error) or str(error)
        if not self.is_run:
            return None
        # With no exception, the error says only how the command ended.
        rules = [] if self.cause else [finding.rule or "" for finding in self.findings[:1]]
        return " ".join([gist_of(self.error), *rules])

    @property
    def depth(self) -> int:
        """How many errors of the command were cured on the way to it."""
        after = self.recipe.after
        return after.depth + (after.symptom != self.symptom) if after else 0

    @cached_property
    def blame(self) -> Attribution:
        return attribute(self.cause, self.versions)

    def repaired(self, repair: Repair) -> Recipe | None:
        """The recipe with the repair, if it allows that. What has run holds where it can."""
        if not all(map(self.recipe.allows, repair.changes)):
            return None
        like = (self.lock,) if self.lock and self.is_run else self.recipe.like
        after = self if self.is_run else self.recipe.after
        # No resolver holds a build from conda-forge to the others' bounds, so it is chosen anew.
        builds = None if self.is_run and self.recipe.cpu_builds else self.recipe.cpu_builds
        return replace(self.recipe, like=like, after=after, cpu_builds=builds).apply(repair)


def what_runs(recipe: Recipe, lock: Lock) -> str:
    """The same for two attempts that must end alike, whatever tools built their packages."""
    return repr(([one.pin for one in lock.pypi], lock.conda, recipe.env, recipe.prefix))


def lack_shown_in(error: BuildFailed) -> Rule | None:
    """What the machine lacks for a build, if something can supply it."""
    return next((x for x in load_rules().values() if x.supply and shows_in(x, error.output)), None)


def uv_cause(error: BuildFailed) -> str:
    """uv's own message, without its hints."""
    message = " ".join(error.output[max(error.output.rfind("\nerror:"), 0) :].split())
    return message.partition(" hint:")[0]
