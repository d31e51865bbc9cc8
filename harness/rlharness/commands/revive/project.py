"""The project to revive, and the first recipes to try: a day, a Python, its requirements."""

import re
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from rlharness.knowledge.base import Knowledge
from rlharness.knowledge.code_dates import period_of_names
from rlharness.locking.cpu_builds import serves_a_gpu
from rlharness.model.locks import Lock
from rlharness.model.package_lists import combine, package_name
from rlharness.model.stacks import Packages
from rlharness.model.targets import Device
from rlharness.packages.catalogue import BUNDLED
from rlharness.packages.companions import companions, is_deleted_from_pypi, is_hard_to_get
from rlharness.packages.distributions import base_name, distribution_of_module, name_table
from rlharness.packages.project.code import CommandCode
from rlharness.packages.project.dependencies import Dependencies, pinned
from rlharness.packages.registry import Registry
from rlharness.packages.releases import python_of
from rlharness.packages.requirements import applies
from rlharness.search.recipe import Bound, Exclude, Recipe, Repair, Require
from rlharness.search.repairs import known_provider
from rlharness.system.git import last_change
from rlharness.system.privacy import without_credentials

# Building it downloads Atari's ROMs, and accepts their licence in the user's name.
_ROM_LICENCE = "autorom-accept-rom-license"
_STEPS_BACK = (365, 730, 180)  # days


@dataclass(frozen=True)
class Project:
    folder: Path
    declared: Dependencies
    code: CommandCode
    advised: Sequence[Requirement] = ()  # the versions that its README gives

    @property
    def sources(self) -> Packages:
        is_needed = any("+" in entry for entry in self.declared.options.hashes)  # as for 2.1+cpu
        links, indexes = (
            [
                place
                for place in dict.fromkeys(places)
                if is_needed or not companions().for_gpus.is_place(place)
            ]
            for places in (self.declared.find_links, self.declared.indexes)
        )
        others = [url for url in indexes if not re.match(r"https?://pypi\.(python\.)?org/", url)]
        options = self.declared.options
        # An index that is left out may have been the only one, and then PyPI takes its place.
        is_closed = options.no_default_index and (links, others) == (
            options.find_links,
            options.indexes,
        )
        return replace(options, find_links=links, indexes=others, no_default_index=is_closed)

    def allows(self, python: str) -> bool:
        return any(f"{python}.{patch}" in self.declared.python for patch in range(30))

    def excludes(self, python: str) -> bool:
        """A limit that leaves no Python which can be installed is passed over."""
        can_be_met = any(self.allows(f"3.{minor}") for minor in self.pythons)
        return self.declared.python_is_a_limit and can_be_met and not self.allows(python)

    @property
    def pythons(self) -> range:
        """The minor versions that can read its code."""
        return range(self.code.least_python, python_of(datetime.now(UTC).date()) + 2)

    def as_advised(self, requirement: Requirement) -> Requirement:
        """With the README's version, if it has none of its own."""
        for one in map(_for_cpu, self.advised):
            is_meant = base_name(one.name) == base_name(requirement.name)
            if is_meant and not (requirement.specifier or requirement.url):
                requirement = copy(requirement)
                requirement.specifier = one.specifier
        return requirement

    def url_of(self, module: str) -> str | None:
        urls = {one.name: one.url for one in self.declared.requirements}
        url = urls.get(package_name(module))
        return url and without_credentials(url)

    def provider(self, module: str) -> Requirement | None:
        """What to install for an import: only what is known, or what the project itself names."""
        name = distribution_of_module(module) or re.sub(r"_", "-", module.split(".")[0]).lower()
        named = [
            one for one in self.declared.optional if base_name(one.name) == name and not one.url
        ]
        if named:  # an extra may list it twice: once with a pin, once with extras of its own
            return max(reversed(named), key=lambda one: bool(one.specifier))
        return known_provider(module)

    def to_install_for(self, module: str) -> Requirement | None:
        found = self.provider(module)
        is_needed = found and not serves_a_gpu(found.name)
        return self.as_advised(_for_cpu(found)) if found and is_needed else None


class Era(NamedTuple):
    """An old interface that shows in code, though the index of names does not tell it."""

    package: str
    bounds: SpecifierSet
    last_day: date  # on which its newest release was within the bounds
    sign: str


_OLD_GYM = Era("gym", SpecifierSet("<0.26"), date(2022, 9, 5), "unpacks four values from `step`")
_TENSORFLOW_1 = Era(
    "tensorflow", SpecifierSet("<2"), date(2019, 9, 29), "uses TensorFlow 1's names"
)
_ONLY_IN_1 = {"Session", "InteractiveSession", "ConfigProto", "placeholder", "variable_scope"}
_ONLY_IN_1 |= {"get_variable", "global_variables_initializer", "contrib"}
_SIGNS_OF_2 = {"function", "GradientTape", "Module"}


def eras_of(code: CommandCode) -> list[Era]:
    parts = (name.partition("(")[0].split(".") for name in code.names)
    used = {one[1] for one in parts if one[0] == "tensorflow" and one[1:]}
    is_tensorflow_1 = bool(used & _ONLY_IN_1) and not used & _SIGNS_OF_2
    return [_OLD_GYM] * code.has_old_gym_api + [_TENSORFLOW_1] * is_tensorflow_1


def initial_recipes(
    project: Project,
    registry: Registry,
    as_of: date | None,
    python: str | None,
    device: Device = "cpu",
) -> Iterator[Recipe]:
    """Recipes for the likeliest day first. The others are tried if no fix is left for it."""
    registry.look_up(_for_cpu(one).name for one in project.declared.requirements if not one.url)
    seen: list[date] = []
    for day, why in _days(project, registry, as_of):
        if all(abs(day - other).days > 60 for other in seen):
            recipe = _recipe(project, registry, day, why, python, device)
            recipe = _for_cuda(recipe) if device == "cuda" else recipe
            yield _without_younger_pins(recipe, day, registry) if seen or as_of else recipe
            if as_of:
                yield recipe
            seen.append(day)


def _without_younger_pins(recipe: Recipe, day: date, registry: Registry) -> Recipe:
    for name, asked in recipe.requirements.items():
        if asked.specifier and name not in recipe.bounds and not is_deleted_from_pypi(name):
            every = registry.matching(name, SpecifierSet())
            then = [x for x in every if x.day and x.day <= day and x.is_built_for(recipe.python)]
            meant = registry.matching(name, asked.specifier)
            if then and meant and all(one.day and one.day > day for one in meant):
                why = f"unpinned {asked}, which is younger than {day}"
                recipe = recipe.apply(Repair(why, Require(name)))
    return recipe


def _days(project: Project, registry: Registry, as_of: date | None) -> list[tuple[date, str]]:
    if as_of:
        return [(as_of, "as you asked")]
    files = project.code.files and project.code.files + project.declared.files
    requirements, today = project.declared.requirements, datetime.now(UTC).date()
    pins = _day_of([one for one in requirements if pinned(one)], registry)
    script = last_change(project.folder, project.code.files[:1])
    clues = [
        (last_change(project.folder, files), "the last commit to the code that the command runs"),
        (pins, "the release of the project's youngest pin"),
        (script, "the last commit to the command's script"),
    ]
    days = [(day, why) for day, why in clues if day]
    ends = [era.last_day for era in eras_of(project.code)]
    latest = min(ends, default=today)
    if period := period_of_names(project.code.names, Knowledge(), days[0][0] if days else latest):
        start, end = period
        end = min([end, *(day for day in ends if start <= day)])
        if not (days and start <= days[0][0] <= end) and (days or end < today):
            day = max(start, min(end, days[0][0])) if days else end
            days.insert(
                min(len(days), 1), (day, "the nearest on which all names in the code exist")
            )
    if not days:
        days = [(today, "today, as there is no history and no pin")]
        if least := _day_of(requirements, registry):
            days.append((least + timedelta(90), "soon after its requirements could first be met"))
    first = days[0][0]
    return days + [(first - timedelta(n), f"{n} days before {first}") for n in _STEPS_BACK]


def _day_of(requirements: Iterable[Requirement], registry: Registry) -> date | None:
    """The first day on which they could all be met. doctor's catalogue has deleted releases too."""
    firsts = []
    bounded = (one for one in requirements if one.specifier and not is_deleted_from_pypi(one.name))
    for one in map(_for_cpu, bounded):
        days = [release.day for release in BUNDLED.matching(one.name, one.specifier)]
        days += [found.day for found in registry.matching(one.name, one.specifier) if found.day]
        firsts += sorted(days)[:1]
    return max(firsts, default=None)


def _recipe(
    project: Project, registry: Registry, day: date, why: str, python: str | None, device: Device
) -> Recipe:
    given = combine(Packages(only_binary=name_table().slow_to_compile), project.sources)
    first_python = python or _python(project, registry, day)
    recipe = Recipe(python=first_python, device=device, given=given, as_of=day)
    recipe = recipe.apply(Repair(f"resolved as of {day}: {why}"))
    if python is None:
        asked = project.declared.python
        fit = f"the nearest to the project's {asked}" if asked else "of that time"
        if asked and project.allows(recipe.python):
            fit = f"of that time and within the project's {asked}"
        recipe = recipe.apply(Repair(f"began with Python {recipe.python}, {fit}"))
    recipe = _with_advice(recipe, project, project.declared.requirements)
    if any("accept-rom-license" in str(one) for one in recipe.requirements.values()):
        note = f"left out {_ROM_LICENCE}: only you can accept the licence of the ROMs"
        recipe = recipe.apply(Repair(note, Exclude(_ROM_LICENCE)))
    recipe = with_imports(recipe, project, project.code.modules)
    for era in eras_of(project.code):
        listed = recipe.requirements.get(era.package)
        if listed and (held := _within([era], listed, day)) != listed:
            note = f"required {era.package}{era.bounds}, as the code {era.sign}"
            recipe = recipe.apply(Repair(note, Require.of(held)))
    return recipe


def _within(eras: Iterable[Era], requirement: Requirement, day: date) -> Requirement:
    """Bounded by its package's era, if that was over by the day and the project allows it."""
    held = copy(requirement)
    for era in eras:
        is_open = era.package == held.name and not (held.url or pinned(held))
        if (
            is_open
            and day > era.last_day
            and BUNDLED.matching(held.name, held.specifier & era.bounds)
        ):
            held.specifier = held.specifier & era.bounds
    return held


def _python(project: Project, registry: Registry, day: date) -> str:
    """One for which the pins have wheels, and so do the other packages' releases of that day."""
    imported = filter(None, map(project.provider, project.code.modules))
    asked = map(project.as_advised, [*imported, *project.declared.requirements])
    eras = eras_of(project.code)
    wanted = {one.name: _within(eras, one, day) for one in map(_for_cpu, asked)}
    registry.look_up(name for name, one in wanted.items() if not one.url)
    pins, others = [], []
    for one in (x for x in wanted.values() if not (x.url or is_deleted_from_pypi(x.name))):
        found = registry.matching(one.name, one.specifier)
        pins += [found] if one.specifier and found else []
        others += [[x for x in found if x.day and x.day <= day][-1:]] if not pinned(one) else []

    def cost(minor: int) -> tuple[bool, int, int, int]:
        python = f"3.{minor}"
        unmet, stale = (
            sum(not any(one.is_built_for(python) for one in found) for found in group if found)
            for group in (pins, others)
        )
        return not project.allows(python), unmet, stale, abs(minor - python_of(day))

    return f"3.{min(project.pythons, key=cost)}"


def _for_cuda(recipe: Recipe) -> Recipe:
    """Only these releases can take all of CUDA from PyPI."""
    bounds = {name: SpecifierSet(text) for name, text in companions().first_with_cuda.items()}
    recipe = recipe.apply(Repair(None, *(Bound(*one) for one in bounds.items())))
    for name, wanted in bounds.items():
        if (asked := recipe.requirements.get(name)) and not (asked.url or is_hard_to_get(name)):
            both = asked.specifier & wanted
            note = f"required {name}{wanted}, the first that takes CUDA from PyPI"
            versions = both if BUNDLED.matching(name, both) else wanted
            recipe = recipe.apply(Repair(note, Require(name, versions)))
    return recipe


def _for_cpu(requirement: Requirement) -> Requirement:
    plain = copy(requirement)
    plain.name = name_table().plain_builds.get(plain.name, plain.name)
    plain.extras = {extra for extra in plain.extras if not companions().for_gpus.is_extra(extra)}
    plain.specifier = SpecifierSet(",".join(str(b).partition("+")[0] for b in plain.specifier))
    if requirement.name == "sklearn":  # its versions are not scikit-learn's
        plain.specifier = SpecifierSet()
    if plain.url and companions().for_gpus.is_place(plain.url):
        version = re.search(r"/\w+-(\d[\d.]*\d)[^/]*$", plain.url)
        plain.url, plain.specifier = None, SpecifierSet(f"=={version[1]}" if version else "")
    return plain


def with_requirements(recipe: Recipe, requirements: Sequence[Requirement]) -> Recipe:
    for_gpus, hashed = [], set(map(package_name, recipe.given.hashes))
    for requirement in (one for one in requirements if applies(one, recipe.python)):
        is_locked = requirement.name in hashed  # a lock keeps the very build that it names
        if serves_a_gpu(requirement.name) and not is_locked:
            for_gpus.append(requirement.name)
            continue
        plain = copy(requirement) if is_locked else _for_cpu(requirement)
        why = without_credentials(f"took {plain} for {requirement}") if plain != requirement else ""
        if not (plain.specifier or plain.url) and (earlier := recipe.requirements.get(plain.name)):
            plain.specifier, plain.url = earlier.specifier, earlier.url
        recipe = recipe.apply(Repair(why, Require.of(plain)))
    why = f"did not ask for {', '.join(for_gpus)}, which serve a GPU"
    return recipe.apply(Repair(why)) if for_gpus else recipe


def with_imports(recipe: Recipe, project: Project, modules: Sequence[str]) -> Recipe:
    there = {base_name(name) for name in (*recipe.requirements, *recipe.exclude)}
    providers = {one.name: one for one in map(project.provider, modules) if one}
    if added := [one for name, one in providers.items() if base_name(name) not in there]:
        note = f"added {', '.join(map(str, added))}: imported, but not required"
        recipe = _with_advice(recipe.apply(Repair(note)), project, added)
    return recipe


def for_constraints(recipe: Recipe, lock: Lock, project: Project) -> Repair | None:
    """Require what the project's constraints say of its dependencies' own, if the lock differs.

    That is done once for each, so a repair may undo it.
    """
    required = {x.name for one in recipe.history for x in one.changes if isinstance(x, Require)}
    unmet = [
        one
        for one in map(_for_cpu, project.declared.constraints)
        if applies(one, recipe.python)
        and one.name in lock.versions.keys() - required
        and not one.specifier.contains(lock.versions[one.name], prereleases=True)
    ]
    why = f"required {', '.join(map(str, unmet))}, as the project's constraints say"
    return Repair(why, *map(Require.of, unmet)) if unmet else None


def _with_advice(recipe: Recipe, project: Project, requirements: Sequence[Requirement]) -> Recipe:
    recipe = with_requirements(recipe, requirements)
    for name in dict.fromkeys(_for_cpu(one).name for one in requirements):
        if (asked := recipe.requirements.get(name)) and (one := project.as_advised(asked)) != asked:
            recipe = recipe.apply(Repair(f"required {one}, as the README says", Require.of(one)))
    return recipe
