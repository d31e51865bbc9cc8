"""Bounds for `pip install -c`, from the atlas alone. Nothing is built, so they are cautious."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

from packaging.version import Version

from rlharness.knowledge.atlas.choices import Choice, Chooser, companion_bounds, released_pythons
from rlharness.knowledge.atlas.clash import Clash, find_clash
from rlharness.knowledge.atlas.store import Atlas
from rlharness.knowledge.atlas.wishes import Wish
from rlharness.model.package_lists import package_name
from rlharness.model.stacks import Packages
from rlharness.packages.companions import companion_pair


class Constraints(NamedTuple):
    python: str
    lines: list[str]
    install: list[str]  # the requirements, and what they need without declaring it
    warnings: list[str]
    reasons: list[str]  # for what was added to the requirements


def constraints_for(
    atlas: Atlas, asked: Packages, python: str | None, preferred_python: str
) -> Constraints | Clash:
    pythons = [python] if python else released_pythons()
    chooser = Chooser(atlas, asked.requirements, asked.constraints, pythons)
    usual = python or preferred_python
    if not chooser.hubs(chooser.wishes(usual)):
        warning = "The atlas has nothing to say about these packages by themselves."
        plain = Choice(usual, chooser.wishes(usual), [], {}, sure=True)
        found = constraints_of(atlas, plain, asked, usual)
        return found if found.lines else found._replace(warnings=[warning, *found.warnings])
    with_pip = replace(chooser, pypi_only=True)
    for sure, of_their_time in ((True, False), (False, True), (False, False)):
        for one in (replace(with_pip, pythons=[usual]), with_pip, chooser):
            if choice := next(replace(one, of_their_time=of_their_time).choices(sure=sure), None):
                return constraints_of(atlas, choice, asked, usual)
    return find_clash(atlas, asked, python, chooser)


def constraints_of(atlas: Atlas, choice: Choice, asked: Packages, usual_python: str) -> Constraints:
    choice = _as_measured(atlas, choice)
    lines, install, warnings = choice.constraints(atlas), list(asked.requirements), []
    lines += choice.advice.wise
    warnings += [f"These pins keep a known clash. {x.explanation}" for x in choice.advice.unmet]
    if choice.python != usual_python:
        warnings.append(f"These need Python {choice.python}, and not {usual_python}.")
    if not choice.sure:
        warnings.append("The atlas has not seen all of these work. `rlharness solve` tries them.")
    needs = _needs(atlas, choice)
    for name, release in choice.newest().items():
        install += [] if choice.is_required(name) else [name]
        if pair := companion_pair(name):
            wanted = choice.wishes.get(pair.partner, Wish(name)).bounds
            asking = name, release.version, choice.python, wanted
            if not (bounds := companion_bounds(*asking, pypi_only=True)):
                bounds = companion_bounds(*asking, pypi_only=False)
                warnings.append(
                    f"PyPI has deleted every {pair.partner} that fits, so pip cannot install this. "
                    "`rlharness solve` takes it from conda-forge."
                )
            lines += [bounds] if bounds else []
            install += [] if pair.partner in choice.wishes else [pair.partner]
    install = list(dict.fromkeys([*install, *needs]))
    return Constraints(choice.python, sorted(lines), install, warnings, list(needs.values()))


def _needs(atlas: Atlas, choice: Choice) -> dict[str, str]:
    versions = {name: release.version for name, release in choice.installed.items()}
    return {
        requirement: why
        for name in versions
        for requirement, why in atlas.unannounced(name, versions).items()
        if not choice.is_required(package_name(requirement))
    }


def _as_measured(atlas: Atlas, choice: Choice) -> Choice:
    """Hold NumPy and its like to what the probes had, as no table sets them against a library."""
    newest, windows = choice.newest(), dict(choice.windows)
    libraries = [
        name for name in newest if name not in choice.hubs and not atlas.entry(name).standalone
    ]
    if not libraries:
        return choice
    day = max(newest[name].day for name in [*libraries, *choice.hubs] if name in newest)
    moved: dict[str, Version] = {}
    for pin in ((name, newest[name].version) for name in libraries):
        for hub in ((name, newest[name].version) for name in choice.hubs if name in newest):
            found = atlas.locate(pin, hub)
            if found and (seen := found[0].evidence(found[1])):
                moved |= {name: Version(version) for name, version in seen.moved.items()}
    for name, window in windows.items():
        if atlas.entry(name).standalone:
            # A series has its row under its last release, so it began after the one before ended.
            ended = [one for one in atlas.releases(name) if one.day <= day + timedelta(days=14)]
            every = atlas.releases(name)
            current = every[min(len(ended), len(every) - 1)]
            limit = min(Version(current.version), moved.get(name, Version(current.version)))
            within = [x for x in window if Version(x.version).release[:2] <= limit.release[:2]]
            windows[name] = within or window[:1]
    return replace(choice, windows=windows)


HUB = "jax"


def oldest_and_newest(
    atlas: Atlas, asked: Packages, pythons: Sequence[str], count: int = 2
) -> dict[str, Constraints]:
    """By jax's version, `count` of them, evenly spread. Empty if none is known to suit them."""
    chooser = Chooser(atlas, asked.requirements, asked.constraints, pythons, pypi_only=True)
    if not any(HUB in chooser.hubs(chooser.wishes(python)) for python in pythons):
        return {}
    first: dict[Version, Choice] = {}
    for choice in chooser.choices(sure=True):
        if HUB in choice.windows:
            first.setdefault(Version(choice.windows[HUB][0].version), choice)
    known, steps = sorted(first), max(count - 1, 1)
    places = (round((len(known) - 1) * (1 - step / steps)) for step in range(count))
    ends = sorted({known[place] for place in places}) if known else []
    return {str(x): _constraints(atlas, first[x], asked) for x in ends}


def _constraints(atlas: Atlas, choice: Choice, asked: Packages) -> Constraints:
    """Without bounds on libraries that were not asked for, and that nothing is known to need."""
    found = constraints_of(atlas, choice, asked, choice.python)
    needed = {name for x in choice.windows for one in atlas.releases(x) for name in one.requires}
    needed |= set(map(package_name, [*found.install, *choice.advice.needed, *choice.advice.wise]))
    return found._replace(lines=[line for line in found.lines if package_name(line) in needed])
