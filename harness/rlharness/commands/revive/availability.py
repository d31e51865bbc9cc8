"""Fitting a recipe to what the registries still hold, before it is locked."""

from copy import copy

from packaging.specifiers import SpecifierSet

from rlharness.commands.revive.history import url_as_of
from rlharness.commands.revive.recipe import Recipe
from rlharness.packages.distributions import is_known, name_table
from rlharness.packages.registry import Registry
from rlharness.system.privacy import without_credentials


def fit_to_registry(recipe: Recipe, registry: Registry) -> Recipe:
    """The recipe with missing releases replaced, and a date by which all the rest had come."""
    for name in [name for name, one in recipe.requirements.items() if one.url]:
        recipe = _dated_url(recipe, name)
    names = [name for name, one in recipe.requirements.items() if not one.url and name != "jaxlib"]
    registry.look_up(names)
    for name in names:
        recipe = _installable(recipe, name, registry)
    firsts = {}
    for name, requirement in recipe.requirements.items():
        if not requirement.url and name != "jaxlib":
            found = registry.matching(name, requirement.specifier)
            days = [one.day or recipe.as_of for one in found if one.is_built_for(recipe.python)]
            firsts[name] = min(days, default=recipe.as_of)
    for name in sorted(firsts, key=firsts.__getitem__, reverse=True):
        if firsts[name] > recipe.as_of:
            requirement = recipe.requirements[name]
            if _can_be_unpinned(recipe, name, registry):
                note = f"unpinned {requirement}, which is younger than {recipe.as_of}"
                recipe = recipe.requiring(name, "", note)
            else:
                recipe = recipe.not_before(firsts[name], f"the first with {requirement}")
    return recipe


def _can_be_unpinned(recipe: Recipe, name: str, registry: Registry) -> bool:
    if not recipe.keeps_date or name in recipe.bounds:
        return False
    return any(
        one.day and one.day <= recipe.as_of and one.is_built_for(recipe.python)
        for one in registry.matching(name, SpecifierSet())
    )


def _installable(recipe: Recipe, name: str, registry: Registry) -> Recipe:
    requirement, python = recipe.requirements[name], recipe.python
    found = registry.matching(name, requirement.specifier)
    if name in recipe.bounds or any(one.is_built_for(python) for one in found):
        return recipe
    why = f"has no build for Python {python} on Linux" if found else "is not in the registry"
    other = name_table().nightlies.get(name, name)
    if nearest := registry.nearest(other, requirement.specifier, python):
        note = f"took {other} {nearest.version}, the nearest to {requirement}, which {why}"
        recipe = recipe if other == name else recipe.without(name, None)
        moved = recipe.requiring(other, f"=={nearest.version}", note)
        if found and other == name:  # a dependency's cap would lead back to what has no build
            moved = moved.overriding(name, f"=={nearest.version}", None)
        return moved.not_before(nearest.day, f"the first with {other} {nearest.version}")
    if any(one.runs_on(python) for one in found):
        return recipe
    return recipe.without(name, f"left out {requirement}, which {why}")


def _dated_url(recipe: Recipe, name: str) -> Recipe:
    requirement = copy(recipe.requirements[name])
    before, requirement.url = requirement.url or "", url_as_of(requirement.url or "", recipe.as_of)
    if requirement.url is None:
        why = f"since git cannot reach {without_credentials(before)}"
        if is_known(name):
            return recipe.requiring(name, "", f"took {name} from PyPI, {why}")
        return recipe.without(name, f"left out {name}, {why}")
    if requirement.url == before:
        return recipe
    note = f"took {name} from git as it stood on {recipe.as_of}"
    return recipe.changed(note, requirements=recipe.requirements | {name: requirement})
