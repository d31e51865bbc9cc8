"""Locking a stack with some packages at given versions, and as little else moved as can be."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from msgspec import structs
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from rlharness.model.errors import BuildFailed
from rlharness.model.locks import Lock
from rlharness.model.package_lists import inherit, local_project, package_name, pypi_name
from rlharness.model.stacks import Packages, Stack
from rlharness.model.targets import Device
from rlharness.search.engine import Engine, Probe
from rlharness.system.host import target_here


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


OVERRIDES = "overrides what other packages ask for"


class Locked(NamedTuple):
    stack: Stack
    lock: Lock
    notes: list[str]  # what had to be changed to lock it


def lock_with(
    stack: Stack,
    device: Device,
    pins: Mapping[str, Version],
    from_conda: Collection[str],
    like: list[Lock],
    engine: Engine,
) -> Locked:
    """Lock the stack with `pins`, loosening it step by step. Raises the last BuildFailed."""
    target = target_here(device)

    def needed_by(alone: Stack) -> dict[str, str]:
        try:
            lock = engine.lock(Probe(stack=alone, target=target, like=like, versions_only=True))
        except BuildFailed:
            return {}
        held = {name: version for one in like for name, version in one.versions.items()}
        return {p.name: p.version for p in lock.pypi if held.get(p.name, p.version) != p.version}

    errors = []
    for attempt, notes in _attempts(stack, pins, from_conda, needed_by):
        try:
            lock = engine.lock(Probe(stack=attempt, target=target, like=like))
            return Locked(attempt, lock, notes)
        except BuildFailed as error:
            errors.append(error)
    raise errors[-1]


def _attempts(
    stack: Stack,
    pins: Mapping[str, Version],
    from_conda: Collection[str],
    needed_by: Callable[[Stack], dict[str, str]],
) -> Iterator[tuple[Stack, list[str]]]:
    """Stacks that hold the pins, each with its notes, the smallest change first.

    `needed_by` gives the packages that a stack moves off their locked versions.
    """
    old = stack.packages
    from_pypi = [_pin(name, pins[name], old) for name in pins if name not in from_conda]
    conda = [conda_pin(conda_spec(name, old), pins[name]) for name in pins if name in from_conda]
    pinned = inherit(old, Packages(requirements=from_pypi, conda=conda))
    if not pins.keys() & map(package_name, old.overrides):
        yield replace(stack, packages=pinned), []
    forced = inherit(pinned, Packages(overrides=from_pypi))
    notes = [OVERRIDES]
    yield replace(stack, packages=forced), notes
    # Acme pins TensorFlow, and also the Keras and the estimator that go with it.
    needed = needed_by(replace(stack, packages=structs.replace(forced, requirements=from_pypi)))
    own = set(map(package_name, forced.requirements + forced.overrides))
    if follow := [f"{name}=={version}" for name, version in needed.items() if name not in own]:
        yield replace(stack, packages=inherit(forced, Packages(overrides=follow))), notes
    # The stack's lock still holds each of these where it can.
    freed = [one if package_name(one) in pins else _unbounded(one) for one in forced.requirements]
    if freed != forced.requirements or stack.as_of:
        loose = structs.replace(forced, requirements=freed)
        yield replace(stack, packages=loose, as_of=None), [*notes, "frees the stack's own pins"]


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
