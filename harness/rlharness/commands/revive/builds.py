"""The builds that a resolver cannot be left to choose. data/companions.toml says which they are.

PyPI has deleted most releases of jaxlib, and has torch only with CUDA. conda-forge has some of
each, for some Pythons. So a recipe is locked once to see what it needs, and again with its builds.
"""

from collections.abc import Collection, Iterator, Mapping
from datetime import date
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from rlharness.commands.revive.project import Project
from rlharness.locking.cpu_builds import names_a_build, nearest_builds, with_cuda_on_pypi
from rlharness.model.interpreter import PythonVersion
from rlharness.packages.catalogue import release_of
from rlharness.packages.companions import Pair, companions, is_hard_to_get
from rlharness.packages.project.dependencies import pinned
from rlharness.packages.registry import CondaForge, Registry
from rlharness.packages.releases import Release
from rlharness.search.recipe import (
    AsOf,
    Change,
    Pairing,
    Python,
    Recipe,
    Repair,
    TakeCpuBuilds,
    Unlock,
)

MOST_PAIRINGS = 3

# Costs are in days: how far a choice lies from what the project had.
_MOVING_THE_PACKAGE = 30
_MOVING_A_PIN = 45
_ANOTHER_PYTHON = 20
_NOT_THE_AUTHORS_PYTHON = 365


class _Choice(NamedTuple):
    cost: int
    python: str
    pairing: Pairing
    day: date  # from which PyPI has all that it needs


def unpaired(recipe: Recipe) -> list[Pair]:
    return [pair for pair in companions().hard_to_get if pair.package not in recipe.pairings]


def awaits_builds(recipe: Recipe, packages: Collection[str]) -> bool:
    """Whether a build is still to be chosen for one of these packages."""
    awaited = [pair.package for pair in unpaired(recipe)]
    if recipe.device == "cpu" and recipe.cpu_builds is None:
        awaited += companions().cpu_builds
    return any(name in packages for name in awaited)


def cuda_builds(recipe: Recipe) -> list[str]:
    return [
        requirement
        for name, requirement in companions().cuda_builds.items()
        if name in (recipe.pairings if is_hard_to_get(name) else recipe.requirements)
    ]


def cpu_builds(recipe: Recipe, locked: Mapping[str, str], conda: CondaForge) -> Iterator[Repair]:
    """conda-forge's builds of the locked versions, and then PyPI's."""
    names = with_cuda_on_pypi(locked)
    has_url = any(asked.url for name, asked in recipe.requirements.items() if name in names)
    if has_url or names_a_build(recipe.given, names):
        yield Repair(None, TakeCpuBuilds({}))
        return
    wanted = " and ".join(f"{name} {locked[name]}" for name in names)
    why_not = f"conda-forge has no such set for the CPU and Python {recipe.python}"
    if builds := nearest_builds({name: locked[name] for name in names}, recipe.python, conda):
        taken = " and ".join(f"{name} {build.version}" for name, build in builds.items())
        why = f"took {taken} for the CPU from conda-forge"
        why += f", the nearest to {wanted}" if taken != wanted else ""
        yield Repair(why, TakeCpuBuilds({name: build.spec for name, build in builds.items()}))
        why_not = "conda-forge's did not work"
    yield Repair(f"took {wanted} from PyPI, with CUDA, as {why_not}", TakeCpuBuilds({}))


def pairings(
    recipe: Recipe, pair: Pair, version: Version, project: Project, registry: Registry
) -> list[Repair]:
    """Repairs that give this version of the package a partner, the smallest change first."""
    choices = list(_choices(recipe, pair, version, project, registry.of(pair.partner), False))
    if recipe.device == "cpu" and not any(choice.cost == 0 for choice in choices):
        choices += _choices(recipe, pair, version, project, registry.conda.of(pair.partner), True)
    best: dict[Version, _Choice] = {}
    for choice in sorted(choices, key=lambda choice: (choice.cost, choice.pairing.from_conda)):
        best.setdefault(choice.pairing.partner_version, choice)
    return [_repair(recipe, choice, version) for choice in list(best.values())[:MOST_PAIRINGS]]


def _choices(
    recipe: Recipe,
    pair: Pair,
    wanted: Version,
    project: Project,
    partners: list[Release],
    from_conda: bool,
) -> Iterator[_Choice]:
    asked, as_of = recipe.requirements.get(pair.partner), recipe.as_of or date.today()
    target = pair.partner_day(Version(pin)) if asked and (pin := pinned(asked)) else None
    release = release_of(pair.package, wanted)
    target = target or (release.day if release else as_of)
    bounds = recipe.bounds.get(pair.package, SpecifierSet())
    for partner in partners:
        is_allowed = partner.version in recipe.bounds.get(pair.partner, SpecifierSet())
        version = pair.nearest_to(wanted, partner.version, bounds)
        if partner.yanked or partner.version.is_prerelease or not is_allowed or version is None:
            continue
        built = pair.partner_day(partner.version) or target
        cost = abs((built - target).days) + _MOVING_THE_PACKAGE * (version != wanted)
        for name, taken in ((pair.package, version), (pair.partner, partner.version)):
            required = recipe.requirements.get(name)
            cost += _MOVING_A_PIN * bool(required and taken not in required.specifier)
        known = release_of(pair.package, version)
        day = max(as_of, known.day) if known and version > wanted else as_of
        pairing = Pairing(
            package=pair.package,
            version=version,
            partner=pair.partner,
            partner_version=partner.version,
            from_conda=from_conda,
            uploaded=None if from_conda else partner.day,
        )
        for python in sorted(one for one in partner.wheels if not known or known.runs_on(one)):
            minor = PythonVersion(python).minor
            apart = abs(minor - PythonVersion(recipe.python).minor)
            if minor >= project.code.least_python and not (apart and project.excludes(python)):
                is_other = bool(apart) and not project.allows(python)
                extra = apart * _ANOTHER_PYTHON + is_other * _NOT_THE_AUTHORS_PYTHON
                ready = date(2012 + minor, 6, 1) if apart else day  # when its wheels had come
                yield _Choice(cost + extra, python, pairing, max(day, ready))


def _repair(recipe: Recipe, choice: _Choice, wanted: Version) -> Repair:
    pairing, package = choice.pairing, choice.pairing.package
    changes: list[Change] = []
    why = f"took {pairing.partner} {pairing.partner_version}"
    why += " from conda-forge" * pairing.from_conda
    if pairing.version == wanted:
        why += f", for {package} {wanted}"
    else:
        why += f" with {package} {pairing.version}, the nearest to {package} {wanted}"
        why += " for which there is one"
    if choice.python != recipe.python:
        why += f", and Python {choice.python}, which it is built for"
        changes.append(Python(choice.python))
    if choice.day != recipe.as_of:  # the libraries that are built on it must move on with it
        why += f", and moved the date to {choice.day} for that"
        changes += [AsOf(choice.day), Unlock()]
    return Repair(why, *changes, pairing)
