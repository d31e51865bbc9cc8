"""A jaxlib for an old jax. PyPI has deleted most, and conda-forge has some, for some Pythons."""

from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from rlharness.commands.revive.project import Project
from rlharness.packages.catalogue import BUNDLED, release_of
from rlharness.packages.companions import pair_of
from rlharness.packages.project.dependencies import pinned
from rlharness.packages.registry import Registry
from rlharness.packages.releases import Release
from rlharness.search.recipe import AsOf, Change, Pairing, Python, Recipe, Repair, Unlock

MOST_PAIRINGS = 3
_PAIR = pair_of("jax", "jaxlib")

# Costs are in days: how far a choice lies from what the project had.
_MOVING_A_JAX = 30
_MOVING_A_PIN = 45
_ANOTHER_PYTHON = 20
_NOT_THE_AUTHORS_PYTHON = 365


class _Choice(NamedTuple):
    cost: int
    python: str
    pairing: Pairing
    day: date  # from which PyPI has all that it needs


def pairings(recipe: Recipe, jax: str, project: Project, registry: Registry) -> list[Repair]:
    """Repairs that give the resolved version `jax` a jaxlib, the smallest change first."""
    choices = list(_choices(recipe, Version(jax), project, registry.of("jaxlib"), False))
    if recipe.device == "cpu" and not any(choice.cost == 0 for choice in choices):
        choices += _choices(recipe, Version(jax), project, registry.conda.of("jaxlib"), True)
    best: dict[Version, _Choice] = {}
    for choice in sorted(choices, key=lambda choice: (choice.cost, choice.pairing.from_conda)):
        best.setdefault(choice.pairing.partner_version, choice)
    return [_repair(recipe, choice, jax) for choice in list(best.values())[:MOST_PAIRINGS]]


def _choices(
    recipe: Recipe, jax: Version, project: Project, builds: list[Release], from_conda: bool
) -> Iterator[_Choice]:
    asked, as_of = recipe.requirements.get("jaxlib"), recipe.as_of or date.today()
    target = _PAIR.partner_day(Version(pin)) if asked and (pin := pinned(asked)) else None
    wanted_jax = release_of("jax", jax)
    target = target or (wanted_jax.day if wanted_jax else as_of)
    for build in builds:
        is_allowed = build.version in recipe.bounds.get("jaxlib", SpecifierSet())
        partner = _nearest_jax(jax, build.version, recipe.bounds.get("jax", SpecifierSet()))
        if build.yanked or build.version.is_prerelease or not is_allowed or partner is None:
            continue
        built = _PAIR.partner_day(build.version) or target
        cost = abs((built - target).days) + _MOVING_A_JAX * (partner != jax)
        for name, version in (("jax", partner), ("jaxlib", build.version)):
            wanted = recipe.requirements.get(name)
            cost += _MOVING_A_PIN * bool(wanted and version not in wanted.specifier)
        known = release_of("jax", partner)
        day = max(as_of, known.day) if known and partner > jax else as_of
        pairing = Pairing(
            package="jax",
            version=partner,
            partner="jaxlib",
            partner_version=build.version,
            from_conda=from_conda,
            uploaded=None if from_conda else build.day,
        )
        for python in sorted(one for one in build.wheels if not known or known.runs_on(one)):
            minor = int(python[2:])
            apart = abs(minor - int(recipe.python[2:]))
            if minor >= project.code.least_python and not (apart and project.excludes(python)):
                is_other = bool(apart) and not project.allows(python)
                extra = apart * _ANOTHER_PYTHON + is_other * _NOT_THE_AUTHORS_PYTHON
                ready = date(2012 + minor, 6, 1) if apart else day  # when its wheels had come
                yield _Choice(cost + extra, python, pairing, max(day, ready))


def _nearest_jax(jax: Version, jaxlib: Version, bounds: SpecifierSet) -> Version | None:
    """The jax nearest to the wanted one that works with this jaxlib."""
    if _PAIR.accepts(jax, jaxlib):
        return jax
    every = [one.version for one in BUNDLED.matching("jax", bounds) if one.is_ordinary]
    fit = [one for one in every if _PAIR.accepts(one, jaxlib, days_newer=1)]
    return next((one for one in fit if one > jax), fit[-1] if fit else None)


def _repair(recipe: Recipe, choice: _Choice, jax: str) -> Repair:
    pairing = choice.pairing
    changes: list[Change] = []
    why = f"took jaxlib {pairing.partner_version}{' from conda-forge' * pairing.from_conda}"
    if pairing.version == Version(jax):
        why += f", for jax {jax}"
    else:
        why += f" with jax {pairing.version}, the nearest to jax {jax} for which there is one"
    if choice.python != recipe.python:
        why += f", and Python {choice.python}, which it is built for"
        changes.append(Python(choice.python))
    if choice.day != recipe.as_of:  # the libraries that are built on jax must move on with it
        why += f", and moved the date to {choice.day} for that"
        changes += [AsOf(choice.day), Unlock()]
    return Repair(why, *changes, pairing)
