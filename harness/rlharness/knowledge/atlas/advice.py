"""What the proven rules add to the tables: bounds between packages that share no table."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from rlharness.knowledge.atlas.records import AxisRelease
from rlharness.knowledge.atlas.wishes import Wish
from rlharness.knowledge.rules import is_proven, load_rules
from rlharness.model.rules import Rule
from rlharness.packages.catalogue import BUNDLED
from rlharness.packages.companions import companions
from rlharness.packages.distributions import base_name

Bounds = dict[str, SpecifierSet]


@dataclass
class Advice:
    needed: list[str] = field(default_factory=list)  # against clashes that any ordinary use meets
    wise: list[str] = field(default_factory=list)  # against those that only some uses meet
    unmet: list[Rule] = field(default_factory=list)  # what was asked for allows none of their fixes

    @property
    def refusals(self) -> list[Rule]:
        return [rule for rule in self.unmet if rule.certain]


def advise(
    python: str,
    wishes: Mapping[str, Wish],
    hubs: Collection[str],
    windows: Mapping[str, Sequence[AxisRelease]],
) -> Advice:
    """For an installer that takes the newest release of each window, and of each other package."""

    def versions(name: str) -> Sequence[str]:
        if name in windows:
            return [one.version for one in windows[name]]
        bounds = wishes.get(name, Wish(name)).bounds
        return [python] if name == "python" else _released(name, bounds, python)

    asked = {*hubs, *(name for name, wish in wishes.items() if wish.required)}
    declared = {x for name in asked & {*windows} for x, _ in windows[name][-1].bounds_on(python)}
    present, advice = {"python", *asked, *declared}, Advice()
    for rule, clash, fixes in _rules():
        absent = clash.keys() - present
        if len(absent) > 1 or not all(any(map(clash[x].contains, versions(x)[-1:])) for x in clash):
            continue
        # A bound on a package that is never installed does no harm. One on any other would.
        movable = [x for x in fixes if x in (absent or clash) and x not in hubs]
        movable.sort(key=asked.__contains__)
        if name := next((x for x in movable if any(map(fixes[x].contains, versions(x)))), None):
            (advice.needed if rule.certain else advice.wise).append(f"{name}{fixes[name]}")
        elif not absent:
            advice.unmet.append(rule)
    return advice


def known_clashes(versions: Mapping[str, str], python: str) -> list[Rule]:
    """The proven rules whose clash this whole set meets."""
    have = {base_name(name): version for name, version in versions.items()} | {"python": python}
    return [
        rule
        for rule, clash, _ in _rules()
        if all(name in have and have[name] in bounds for name, bounds in clash.items())
    ]


def certain_clashes() -> list[tuple[Rule, Bounds]]:
    """The proven rules whose clash any ordinary use meets."""
    return [(rule, clash) for rule, clash, _ in _rules() if rule.certain]


@cache
def _released(package: str, bounds: SpecifierSet, python: str) -> list[str]:
    built = (one.version for one in BUNDLED.of(package) if one.is_built_for(python))
    return [str(version) for version in built if version in bounds]


@cache
def _rules() -> list[tuple[Rule, Bounds, Bounds]]:
    """A companion follows its hub, so the hub's tables already hold the rules about it."""
    following = {pair.partner for pair in companions().pairs if pair.implies_partner}
    found = []
    for rule in load_rules().values():
        if len(rule.clash) > 1 and is_proven(rule):
            clash, fixes = (
                {one.name: one.specifier for one in map(Requirement, lines)}
                for lines in (rule.clash, rule.fix)
            )
            if not following & clash.keys():
                found.append((rule, clash, fixes))
    return found
