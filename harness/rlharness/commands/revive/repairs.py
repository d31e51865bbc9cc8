"""What to try when a recipe cannot be resolved or installed."""

import re
from collections.abc import Iterator

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from rlharness.commands.revive import machine
from rlharness.commands.revive.recipe import Recipe
from rlharness.model.errors import BuildFailed, SourceBuildFailed, TwoOwners
from rlharness.packages.distributions import name_table
from rlharness.packages.registry import Registry
from rlharness.packages.releases import closest
from rlharness.search.repairs import OLDER_BUILD_TOOLS, by_importance

_NAME = r"(?P<name>[A-Za-z0-9][\w.-]*)(?:\[[\w,.-]*\])?(?:\{[^}]*\})?"
_BOUNDS = r"(?P<bounds>(?:[<>=!~]=?[\w.*+!]*[\w*],?)*)"
_PINS_JAX = re.compile(r"depends? on (jax(?:lib)?==[\w.]*\w)")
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


def subject(error: BuildFailed) -> str:
    """What the error is about. If that is the same after a repair, the repair did not help."""
    if isinstance(error, SourceBuildFailed):
        lack = machine.lack_shown_in(error.output)
        return f"build {error.package}" + (f" without {lack.id}" if lack else "")
    return _uv_message(error) or str(error)


def _uv_message(error: BuildFailed) -> str:
    return " ".join(error.output[max(error.output.rfind("\nerror:"), 0) :].split())


def repairs(recipe: Recipe, error: BuildFailed, registry: Registry) -> Iterator[Recipe]:
    """Recipes that may get past the error, the smallest change first."""
    if isinstance(error, TwoOwners):
        yield _one_owner(recipe, *error.packages)
    elif isinstance(error, SourceBuildFailed):
        bounds = SpecifierSet(f"=={error.version}" if error.version else "")
        if (rule := machine.lack_shown_in(error.output)) and (
            supplied := machine.supplied(recipe, rule)
        ):
            yield supplied
        yield from _not_built(recipe, error.package, bounds, registry)
    else:
        cause = _uv_message(error).partition(" hint:")[0]
        for found in filter(None, (pattern.search(cause) for pattern in _NOT_THERE)):
            yield from _not_there(
                recipe, canonicalize_name(found["name"]), _bounds(found), registry
            )
        if (pin := _PINS_JAX.search(cause)) and recipe.pairing and not recipe.forces_pairing:
            note = f"kept jax {recipe.pairing.jax}, though a dependency asks for {pin[1]}"
            yield recipe.changed(note, forces_pairing=True)
        yield from _conflict(recipe, cause)


def _bounds(found: re.Match[str]) -> SpecifierSet:
    try:
        return SpecifierSet(found["bounds"])
    except InvalidSpecifier:
        return SpecifierSet()


def _one_owner(recipe: Recipe, *names: str) -> Recipe:
    kept, dropped = by_importance(names, recipe.requirements)
    return recipe.excluding(dropped, f"left out {dropped}, whose files {kept} has too")


def _not_built(
    recipe: Recipe, name: str, bounds: SpecifierSet, registry: Registry
) -> Iterator[Recipe]:
    for tools in OLDER_BUILD_TOOLS:
        if not recipe.build_constraints or tools < recipe.build_constraints:
            note = f"built source packages with {', '.join(tools)}, since {name} needs old tools"
            yield recipe.changed(note, build_constraints=tools)
    wheels = [one for one in registry.matching(name, SpecifierSet()) if recipe.python in one.wheels]
    if (nearest := closest(wheels, bounds)) and nearest.version not in bounds:
        note = f"took {name} {nearest.version}, the nearest with a wheel: {bounds} does not build"
        moved = recipe.overriding(name, f"=={nearest.version}", note)
        yield moved.not_before(nearest.day, f"the first with {name} {nearest.version}")
    yield recipe.excluding(name, f"left out {name}, which does not build here")


def _not_there(
    recipe: Recipe, name: str, bounds: SpecifierSet, registry: Registry
) -> Iterator[Recipe]:
    """Replace a missing release that a dependency asks for. availability.py does the project's."""
    if name in recipe.overrides or name in recipe.exclude or name in ("jax", "jaxlib"):
        return
    why = f"{name}{bounds}, which a dependency asks for, cannot be installed"
    other = name_table().nightlies.get(name, name)
    nearest = registry.nearest(other, bounds, recipe.python)
    if nearest is None:
        yield recipe.excluding(name, f"left out {name}: {why}")
        return
    if other != name:
        recipe = recipe.excluding(name, f"took {other} {nearest.version}: {why}")
        recipe = recipe.requiring(other, f"=={nearest.version}", None)
    elif bounds or name not in recipe.requirements:
        recipe = recipe.overriding(name, f"=={nearest.version}", f"took {nearest.version}: {why}")
    yield recipe.not_before(nearest.day, f"the first with {other} {nearest.version}")


def _conflict(recipe: Recipe, cause: str) -> Iterator[Recipe]:
    """Drop one pin at a time, beginning with those that another package also bounds."""
    named = [
        name
        for name, requirement in recipe.requirements.items()
        if requirement.specifier and re.search(rf"(?<![\w.-]){re.escape(name)}[\[<>=!~]", cause)
    ]
    needed = [name for name in named if re.search(rf"depends? on {re.escape(name)}\b(?!-)", cause)]
    for name in dict.fromkeys(needed + named):
        if name not in recipe.bounds and not (recipe.pairing and name in ("jax", "jaxlib")):
            note = f"unpinned {recipe.requirements[name]}, which conflicts with another requirement"
            yield recipe.requiring(name, "", note)
    # pip took a project's word over its dependencies' until 2020, so such a set may have run.
    for name in needed:
        if name not in recipe.overrides and name not in ("jax", "jaxlib"):
            requirement = recipe.requirements[name]
            note = f"kept {requirement}, against what another package asks for"
            yield recipe.overriding(name, requirement.specifier, note)
