"""Locking a stack with some packages at given versions, and as little else moved as can be."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from datetime import date
from typing import NamedTuple

from msgspec import structs
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from rlharness.locking.cpu_builds import has_pypis_build, with_builds_of
from rlharness.model.errors import BuildFailed
from rlharness.model.locks import Lock
from rlharness.model.package_lists import (
    inherit,
    local_project,
    package_name,
    packages_on,
    pypi_name,
)
from rlharness.model.progress import Progress
from rlharness.model.stacks import Cuda, Packages, Stack
from rlharness.model.targets import Device
from rlharness.packages.companions import companions
from rlharness.packages.registry import Registry
from rlharness.packages.releases import Release, Releases, version_of
from rlharness.registries.sources import Sources
from rlharness.search.engine import Engine, Probe
from rlharness.system.host import target_here

OVERRIDES = "overrides what other packages ask for"
_FREES = "frees the stack's own pins"


def conda_spec(name: str, packages: Packages) -> str:
    """The stack's own spec for what PyPI calls `name`, or else that name."""
    return next((spec for spec in packages.conda if pypi_name(spec) == name), name)


def named_build(spec: str) -> str | None:
    """Such as `cpu_generic*`. A spec that cannot be read is left for the solver to refuse."""
    from rattler import MatchSpec, exceptions

    try:
        build = MatchSpec(spec).build
    except exceptions.InvalidMatchSpecError:
        return None
    return None if build == "*" else build


def conda_pin(spec: str, version: Version | str) -> str:
    pin = f"{package_name(spec)}=={version}"
    return f"{pin} {build}" if (build := named_build(spec)) else pin


class ReleaseLists(Releases[Release]):
    """An index and conda-forge together, as a stack takes from them."""

    def __init__(self, stack: Stack, device: Device, progress: Progress) -> None:
        others = map(package_name, stack.packages.requirements)
        self.registry = Registry(Sources.of(stack, "cpu"), progress, others)
        self._packages = packages_on(stack, device)
        specs = self._packages.conda
        self._on_conda = {*companions().deleted_from_pypi, *map(pypi_name, specs)}
        # PyPI's would be another build, so a probe would change two things at once.
        self.only_conda = {pypi_name(spec) for spec in specs if named_build(spec)}

    def of(self, name: str) -> list[Release]:
        """With conda-forge's builds of those that PyPI lacks."""
        if name not in self._on_conda:
            return self.registry.of(name)
        on_pypi = {one.version: one for one in self.registry.of(name)}
        builds = self.registry.conda.of(conda_spec(name, self._packages))
        if name in self.only_conda:
            return [replace(one, day=on_pypi.get(one.version, one).day) for one in builds]
        return sorted(({one.version: one for one in builds} | on_pypi).values())

    def between(self, package: str, start: Version, end: Version) -> list[Release]:
        """From `start` to `end`, without those two, pre-releases and yanked releases."""
        low, high = sorted((start, end))
        inner = [one for one in self.of(package) if low < one.version < high and one.is_ordinary]
        return inner if start < end else inner[::-1]

    def available(self, python: str, package: str) -> list[Version]:
        usable = [one for one in self.of(package) if one.is_ordinary]
        return [release.version for release in usable if release.is_built_for(python)]

    def late_enough(self, stack: Stack, pins: dict[str, Version]) -> Stack:
        """A stack that is dated moves to a day on which PyPI had all these releases."""
        if not stack.as_of:
            return stack
        days = filter(None, self.days_on_pypi(pins).values())
        return replace(stack, as_of=max([stack.as_of, *days]))

    def days_on_pypi(self, pins: Mapping[str, Version]) -> dict[str, date | None]:
        """The day of each pin that PyPI has."""
        return {
            name: one.day
            for name in pins
            for one in self.registry.of(name)
            if one.version == pins[name]
        }

    def from_conda(self, pins: Mapping[str, Version]) -> set[str]:
        """The pins that must come from conda-forge."""
        return pins.keys() - (self.days_on_pypi(pins).keys() - self.only_conda)


class Locked(NamedTuple):
    stack: Stack
    lock: Lock
    notes: list[str]  # what had to be changed to lock it


def as_locked(stack: Stack, lock: Lock) -> Stack:
    """The stack with what its lock's device adds, and with the kinds of build in that lock."""
    cuda = stack.cuda and Cuda(driver=stack.cuda.driver, smokes=stack.cuda.smokes)
    return with_builds_of(lock, replace(stack, packages=packages_on(stack, lock.device), cuda=cuda))


def lock_with(
    stack: Stack,
    device: Device,
    pins: Mapping[str, Version],
    from_conda: Collection[str],
    like: list[Lock],
    engine: Engine,
    *,
    as_upgrade: bool = False,
) -> Locked:
    """Lock the stack with `pins`, loosening it step by step. Raises the last BuildFailed.

    A search would rather override a package's bound than change two things at once. An upgrade
    moves that package, as its user would have to.
    """
    target = target_here(device)
    held = {name: version for lock in like for name, version in lock.versions.items()}
    cpu_builds = as_upgrade and not any(map(has_pypis_build, like))

    def needed_by(alone: Stack) -> dict[str, str]:
        try:
            lock = engine.lock(Probe(stack=alone, target=target, like=like, versions_only=True))
        except BuildFailed:
            return {}
        return {p.name: p.version for p in lock.pypi if held.get(p.name, p.version) != p.version}

    errors = []
    for attempt, notes in _attempts(stack, pins, from_conda, needed_by, held if as_upgrade else {}):
        try:
            lock = engine.lock(
                Probe(stack=attempt, target=target, like=like, cpu_builds=cpu_builds)
            )
            return Locked(attempt, lock, notes)
        except BuildFailed as error:
            errors.append(error)
    raise errors[-1]


def _attempts(
    stack: Stack,
    pins: Mapping[str, Version],
    from_conda: Collection[str],
    needed_by: Callable[[Stack], dict[str, str]],
    upgraded_from: Mapping[str, str],
) -> Iterator[tuple[Stack, list[str]]]:
    """Stacks that hold the pins, each with its notes, the smallest change first.

    `needed_by` gives the packages that a stack moves off their locked versions.
    """
    old = stack.packages
    from_pypi = [_pin(name, pins[name], old) for name in pins if name not in from_conda]
    conda = [conda_pin(conda_spec(name, old), pins[name]) for name in pins if name in from_conda]
    pinned = inherit(old, Packages(requirements=from_pypi, conda=conda))
    if stack.locked:  # it lists a source archive where the locked release had nothing else
        pinned.no_binary = [name for name in pinned.no_binary if name not in pins]
    forced = inherit(pinned, Packages(overrides=from_pypi))
    if not pins.keys() & map(package_name, old.overrides):
        yield replace(stack, packages=pinned), []
        if upgraded_from:
            loose = structs.replace(_freed(pinned, pins), constraints=[])
            alone = replace(stack, packages=structs.replace(loose, requirements=from_pypi))
            loose.constraints = _floors(upgraded_from, pins, needed_by(alone))
            yield replace(stack, packages=loose, as_of=None), [_FREES]
    notes = [OVERRIDES]
    yield replace(stack, packages=forced), notes
    # Acme pins TensorFlow, and also the Keras and the estimator that go with it.
    needed = needed_by(replace(stack, packages=structs.replace(forced, requirements=from_pypi)))
    own = set(map(package_name, forced.requirements + forced.overrides))
    if follow := [f"{name}=={version}" for name, version in needed.items() if name not in own]:
        yield replace(stack, packages=inherit(forced, Packages(overrides=follow))), notes
    if (loose := _freed(forced, pins)) != forced or stack.as_of:
        yield replace(stack, packages=loose, as_of=None), [*notes, _FREES]


def _freed(packages: Packages, pins: Collection[str]) -> Packages:
    """With no other bounds than the pins. The stack's lock still holds each where it can."""
    lines = sorted(packages.requirements, key=lambda line: package_name(line) not in pins)
    freed = [line if package_name(line) in pins else _unbounded(line) for line in lines]
    return structs.replace(packages, requirements=freed) if set(freed) != set(lines) else packages


def _floors(
    held: Mapping[str, str], pins: Mapping[str, Version], needed: Collection[str]
) -> list[str]:
    """Or else uv meets an upgrade with a release of a library that is too old to have a bound."""
    versions = {name: version for name, text in held.items() if (version := version_of(text))}
    if any(pins[name] < versions.get(name, pins[name]) for name in pins):
        return []
    return [f"{x}>={versions[x].public}" for x in versions if x not in pins and x not in needed]


def _pin(name: str, version: Version, packages: Packages) -> str:
    asked = [one for one in packages.requirements + packages.overrides if package_name(one) == name]
    extras = sorted({extra for one in asked for extra in Requirement(one).extras})
    return f"{name}[{','.join(extras)}]=={version}" if extras else f"{name}=={version}"


def _unbounded(text: str) -> str:
    if "://" in text or "${" in text or local_project(text):
        return text
    requirement = Requirement(text)
    if not requirement.specifier:
        return text
    requirement.specifier = SpecifierSet()
    return str(requirement)
