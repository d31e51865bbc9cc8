"""Going against requirements that can no longer be met. Only `revive` may do that."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import date

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from rlharness.model.errors import SourceBuildFailed, TwoOwners
from rlharness.packages.companions import is_deleted_from_pypi, is_hard_to_get
from rlharness.packages.distributions import is_known, name_table
from rlharness.packages.registry import Registry
from rlharness.packages.releases import closest
from rlharness.search.recipe import (
    Admit,
    AsOf,
    Attempt,
    Change,
    Drop,
    Exclude,
    Override,
    Recipe,
    Repair,
    Require,
    uv_cause,
)
from rlharness.system.git import url_as_of
from rlharness.system.privacy import without_credentials

_NAME = r"(?P<name>[A-Za-z0-9][\w.-]*)(?:\[[\w,.-]*\])?(?:\{[^}]*\})?"
_BOUNDS = r"(?P<bounds>(?:[<>=!~]=?[\w.*+!]*[\w*],?)*)"
_PIN = re.compile(r"depends? on (([\w.-]+)==[\w.]*\w)")
_NOT_THERE = [
    re.compile(pattern)
    for pattern in (
        rf"there (?:is no version|are no versions) of {_NAME}{_BOUNDS}",
        rf"{_NAME}{_BOUNDS} was not found in the",
        rf"{_NAME}{_BOUNDS} (?:has|have) no (?:usable )?wheels",
        rf"{_NAME}{_BOUNDS} was yanked",
        rf"{_NAME}{_BOUNDS} (?:has|have) a non-PEP 625",
    )
]


def fit_to_registry(recipe: Recipe, registry: Registry) -> Recipe:
    """Before it is locked: missing releases are replaced, and younger ones are let in."""
    for name in [name for name, one in recipe.requirements.items() if one.url]:
        if repair := _dated_url(recipe, name):
            recipe = recipe.apply(repair)
    registry.look_up(_from_registry(recipe))
    for check in (_installable, _in_time):
        for name in _from_registry(recipe):
            if repair := check(recipe, name, registry):
                recipe = recipe.apply(repair)
    return recipe


def _from_registry(recipe: Recipe) -> list[str]:
    return [
        name
        for name, one in recipe.requirements.items()
        if not one.url and not is_deleted_from_pypi(name)
    ]


def _dated_url(recipe: Recipe, name: str) -> Repair | None:
    before = recipe.requirements[name].url or ""
    if url := url_as_of(before, recipe.as_of or date.today()):
        why = f"took {name} from git as it stood on {recipe.as_of}"
        return Repair(why, Require(name, url=url)) if url != before else None
    why = f"since git cannot reach {without_credentials(before)}"
    if is_known(name):
        return Repair(f"took {name} from PyPI, {why}", Require(name))
    return Repair(f"left out {name}, {why}", Drop(name))


def _installable(recipe: Recipe, name: str, registry: Registry) -> Repair | None:
    requirement, python = recipe.requirements[name], recipe.python
    found = registry.matching(name, requirement.specifier)
    if name in recipe.bounds or any(one.is_built_for(python) for one in found):
        return None
    fault = f"has no build for Python {python} on Linux" if found else "is not in the registry"
    other = name_table().nightlies.get(name, name)
    if nearest := registry.nearest(other, requirement.specifier, python):
        changes: list[Change] = [Require(other, pin := f"=={nearest.version}")]
        if other != name:
            changes.append(Drop(name))
        elif found:  # a dependency's cap would lead back to what has no build
            changes.append(Override(name, pin))
        why = f"took {other} {nearest.version}, the nearest to {requirement}, which {fault}"
        return Repair(why, *changes)
    if any(one.runs_on(python) for one in found):
        return None
    return Repair(f"left out {requirement}, which {fault}", Drop(name))


def _in_time(recipe: Recipe, name: str, registry: Registry) -> Repair | None:
    requirement, day = recipe.requirements[name], recipe.late.get(name, recipe.as_of)
    assert day
    found = registry.matching(name, requirement.specifier)
    first = min((x.day or day for x in found if x.is_built_for(recipe.python)), default=day)
    if first <= day:
        return None
    then = [one for one in registry.matching(name, SpecifierSet()) if one.day and one.day <= day]
    if then and not any(one.is_built_for(recipe.python) for one in then):
        # It is the Python that is too young, so other packages lack their builds too.
        why = f"moved the date to {first}, the first with {requirement} for Python {recipe.python}"
        return Repair(why, AsOf(first))
    return Repair(f"took {name} as of {first}, the first with {requirement}", Admit(name, first))


def substitutes(registry: Registry, attempt: Attempt) -> Iterator[Repair]:
    """After it has failed to lock or to install, the smallest change first."""
    recipe, error = attempt.recipe, attempt.build_error
    if isinstance(error, SourceBuildFailed):
        name = error.package
        yield Repair(f"left out {name}, which does not build here", Exclude(name))
    elif error and not isinstance(error, TwoOwners):
        cause = uv_cause(error)
        for found in filter(None, (pattern.search(cause) for pattern in _NOT_THERE)):
            name = canonicalize_name(found["name"])
            yield from _not_there(recipe, name, _bounds(found), registry)
        for pin, name in dict.fromkeys(_PIN.findall(cause)):
            if (pairing := recipe.pairing_of(name)) and not pairing.is_forced:
                kept = f"{pairing.package} {pairing.version}"
                why = f"kept {kept}, though a dependency asks for {pin}"
                yield Repair(why, replace(pairing, is_forced=True))
        yield from _conflict(recipe, cause)


def _bounds(found: re.Match[str]) -> SpecifierSet:
    try:
        return SpecifierSet(found["bounds"])
    except InvalidSpecifier:
        return SpecifierSet()


def _not_there(
    recipe: Recipe, name: str, bounds: SpecifierSet, registry: Registry
) -> Iterator[Repair]:
    if name in recipe.overrides or name in recipe.exclude or is_hard_to_get(name):
        return
    why = f"{name}{bounds}, which a dependency asks for, cannot be installed"
    other = name_table().nightlies.get(name, name)
    usable = [x for x in registry.matching(other, SpecifierSet()) if x.is_built_for(recipe.python)]
    if name in recipe.wheels_only:
        why = f"{name}{bounds} does not build, and has no wheel"
        usable = [one for one in usable if one.wheels]
    if (nearest := closest(usable, bounds)) is None:
        yield Repair(f"left out {name}: {why}", Exclude(name))
        return
    changes: list[Change] = [Admit(other, nearest.day)]
    if other != name:
        changes += [Exclude(name), Require(other, f"=={nearest.version}")]
    elif bounds or name not in recipe.requirements:
        changes.append(Override(name, f"=={nearest.version}"))
    yield Repair(f"took {other} {nearest.version}: {why}", *changes)


def _conflict(recipe: Recipe, cause: str) -> Iterator[Repair]:
    """Drop one pin at a time, beginning with those that another package also bounds."""
    named = [
        name
        for name, requirement in recipe.requirements.items()
        if requirement.specifier and re.search(rf"(?<![\w.-]){re.escape(name)}[\[<>=!~]", cause)
    ]
    needed = [name for name in named if re.search(rf"depends? on {re.escape(name)}\b(?!-)", cause)]
    for name in dict.fromkeys(needed + named):
        if name not in recipe.bounds and not recipe.pairing_of(name):
            why = f"unpinned {recipe.requirements[name]}, which conflicts with another requirement"
            yield Repair(why, Require(name))
    # pip took a project's word over its dependencies' until 2020, so such a set may have run.
    for name in needed:
        if name not in recipe.overrides and not is_hard_to_get(name):
            requirement = recipe.requirements[name]
            why = f"kept {requirement}, against what another package asks for"
            yield Repair(why, Override(name, requirement.specifier))
