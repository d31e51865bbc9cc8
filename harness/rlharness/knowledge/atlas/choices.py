"""The sets of releases that the atlas allows for some requirements, the newest first.

A *hub* is a package that many others are measured with, such as jax. Once each hub has a release,
each of those has a window. graph.py then follows the tables that lead on from them, and an
installer can do the rest.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import cache, cached_property
from heapq import merge
from itertools import product

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from rlharness.knowledge.atlas.advice import Advice, advise, certain_clashes
from rlharness.knowledge.atlas.graph import Graph, Windows
from rlharness.knowledge.atlas.records import PYTHONS, AxisRelease, python_rank
from rlharness.knowledge.atlas.store import Atlas, Pin
from rlharness.knowledge.atlas.wishes import Wish, bounds_of, candidates, may_meet, wishes_on
from rlharness.packages.catalogue import BUNDLED
from rlharness.packages.companions import companion_pair
from rlharness.packages.releases import python_of


def released_pythons() -> list[str]:
    """Python has a new version each October."""
    return PYTHONS[: PYTHONS.index(f"3.{python_of(date.today() + timedelta(days=60)) + 1}") + 1]


@dataclass(frozen=True)
class Choice:
    python: str
    wishes: dict[str, Wish]
    hubs: list[str]
    windows: Windows  # of the hubs and all that are measured with them, unless outside the atlas
    sure: bool  # all that was asked for is known to work; else it is only not known to fail
    brought: Sequence[str] = ()  # neighbours of those, which are known to come with them

    @cached_property
    def advice(self) -> Advice:
        return advise(self.python, self.wishes, self.hubs, self.windows)

    def is_required(self, name: str) -> bool:
        return name in self.wishes and self.wishes[name].required

    def newest(self) -> dict[str, AxisRelease]:
        """Of each hub and each required package, unless it is outside the atlas."""
        required = [name for name, wish in self.wishes.items() if wish.required]
        return {x: self.windows[x][-1] for x in [*self.hubs, *required] if x in self.windows}

    @property
    def installed(self) -> dict[str, AxisRelease]:
        """The newest of those, and of what they bring."""
        return self.newest() | {x: self.windows[x][-1] for x in self.brought if x in self.windows}

    def constraints(self, atlas: Atlas) -> list[str]:
        return self.advice.needed + [
            self.wishes.get(name, Wish(name)).name + bounds_of(atlas, name, window)
            for name, window in self.windows.items()
        ]


@dataclass
class Chooser:
    atlas: Atlas
    requirements: Sequence[str]
    constraints: Sequence[str] = ()
    pythons: Sequence[str] = field(default_factory=released_pythons)
    pypi_only: bool = False  # take no hub whose companion PyPI has deleted
    for_cpu: bool = False  # take no release that comes only with CUDA
    of_their_time: bool = False  # take no hub that came after the libraries: the best first guess
    ruled_out: set[tuple[Pin, Pin]] = field(default_factory=set)  # a release, and a hub's
    refusal: str = ""  # as a `Solver`, it asks no installer

    def choices(self, *, sure: bool) -> Iterator[Choice]:
        """There are none if no hub is involved."""

        def age(choice: Choice) -> tuple[object, ...]:
            newest = choice.newest()
            places = [-self.atlas.releases(name).index(one) for name, one in newest.items()]
            return places, python_rank(choice.python)

        return merge(*(self._on(python, sure) for python in self.pythons), key=age)

    def can_meet(self, required: Sequence[str], bounds: Sequence[str], *, surely: bool) -> bool:
        other = replace(self, requirements=required, constraints=bounds)
        has_hub = any(other.hubs(other.wishes(python)) for python in self.pythons)
        return not has_hub or any(other.choices(sure=surely))

    def wishes(self, python: str) -> dict[str, Wish]:
        return wishes_on(python, self.requirements, self.constraints)

    def hubs(self, wishes: dict[str, Wish]) -> list[str]:
        """Those that are asked for, and those that a library which is asked for needs.

        One that is measured with an earlier one counts as that one's neighbour, and gets a window.
        """
        atlas, asked = self.atlas, [name for name, wish in wishes.items() if wish.required]
        hubs = [
            hub
            for hub in atlas.spokes
            if (hub in asked and self._has_extras(hub, wishes))
            or ((pair := companion_pair(hub)) and pair.partner in asked)
        ]
        for name in asked:
            its_hubs = [hub for hub, spokes in atlas.spokes.items() if name in spokes]
            if its_hubs and not atlas.entry(name).standalone and not set(its_hubs) & set(hubs):
                hubs.append(its_hubs[0])
        hubs = [hub for hub in atlas.spokes if hub in hubs and atlas.releases(hub)]
        return [x for at, x in enumerate(hubs) if not any(x in atlas.spokes[y] for y in hubs[:at])]

    def _has_extras(self, name: str, wishes: dict[str, Wish]) -> bool:
        return wishes.get(name, Wish(name)).extras >= set(self.atlas.entry(name).extras)

    def _on(self, python: str, sure: bool) -> Iterator[Choice]:
        wishes = self.wishes(python)
        hubs = self.hubs(wishes)
        names = [*hubs, *(name for hub in hubs for name in self.atlas.spokes[hub])]
        wanted = cache(lambda name: candidates(self.atlas, name, wishes.get(name, Wish(name))))
        outside = {x for x in {*names, *wishes} & {*self.atlas.neighbours} if wanted(x).stand_in}
        pinned_outside = {x: pin for x in outside & {*wishes} if (pin := wishes[x].pin)}

        @cache
        def pool(name: str) -> list[AxisRelease] | None:
            """What stands in is only a first guess, so it rules nothing out."""
            is_other_use = name not in names and not self._has_extras(name, wishes)  # plain Ray
            if is_other_use or (name in outside and not sure):
                return None
            releases = [x for x in wanted(name).releases if _admits(x, python, pinned_outside)]
            return [x for x in releases if python in (x.cpu_pythons if self.for_cpu else x.pythons)]

        pools = {x: found for x in names if (found := pool(x)) is not None}
        columns = {x: self._columns(x, pools[x], wishes, python) for x in hubs if x in pools}
        if self.of_their_time:
            asked = [x for x in pools if x not in hubs and wishes.get(x, Wish(x)).required]
            day = min((pools[x][-1].day for x in asked if pools[x]), default=date.min)
            columns = {x: [one for one in every if one.day <= day] for x, every in columns.items()}
        inside_atlas = (x for x in self.atlas.neighbours if x in wishes and x not in outside)
        is_open = hubs and not _always_clash(
            {x: pool(x) for x in inside_atlas if wishes[x].required}
        )
        for releases in product(*columns.values()) if is_open else ():
            chosen = dict(zip(columns, releases, strict=True))
            spokes = [x for x in pools if x not in hubs and not self._is_apart(x, chosen)]
            required = [x for x in spokes if wishes.get(x, Wish(x)).required]
            windows = {hub: [release] for hub, release in chosen.items()}
            windows |= {x: self._window(x, pools[x], chosen, sure) for x in required}
            if not all(windows.values()):
                continue
            for name in [x for x in spokes if x not in windows and x not in outside]:
                tiers = (self._window(name, pools[name], chosen, one) for one in (sure, False))
                window = next(filter(None, tiers), None) if sure else None
                windows[name] = window or pools[name]
            windows = _within_declared_bounds(self.atlas, windows, python)
            graph = Graph(self.atlas, python, wishes, chosen, pool, self.ruled_out, sure)
            if all(map(windows.get, [*chosen, *required])) and (settled := graph.settle(windows)):
                inside = {x: one for x, one in settled.windows.items() if one and x not in outside}
                is_inside = not outside & {*hubs, *required, *settled.installed}
                is_sure = sure and settled.is_known and is_inside
                choice = Choice(python, wishes, hubs, inside, is_sure, settled.installed)
                if not choice.advice.refusals:
                    yield choice

    def _is_apart(self, name: str, hubs: dict[str, AxisRelease]) -> bool:
        """Whether none of its releases is used with these, so that the atlas has no say in it."""
        against = [(x, one.version) for x, one in hubs.items() if name in self.atlas.spokes[x]]
        pins = ((name, one.version) for one in self.atlas.releases(name))
        return bool(against) and not any(
            self.atlas.is_together(x, y) for x in pins for y in against
        )

    def _columns(
        self, hub: str, pool: list[AxisRelease], wishes: dict[str, Wish], python: str
    ) -> list[AxisRelease]:
        """The hub's releases that can have a companion as it is wanted, the newest first."""
        pair = companion_pair(hub)
        if not pair or not (self.pypi_only or pair.partner in wishes):
            return pool[::-1]
        bounds = wishes.get(pair.partner, Wish(hub)).bounds
        return [
            one
            for one in reversed(pool)
            if companion_bounds(hub, one.version, python, bounds, pypi_only=self.pypi_only)
        ]

    def _window(
        self, name: str, pool: Iterable[AxisRelease], hubs: dict[str, AxisRelease], sure: bool
    ) -> list[AxisRelease]:
        accepted = ("works",) if sure else ("works", "unknown")
        against = [(x, one.version) for x, one in hubs.items() if name in self.atlas.spokes[x]]
        return [
            one
            for one in pool
            if all(
                self.atlas.status((name, one.version), hub) in accepted
                and ((name, one.version), hub) not in self.ruled_out
                for hub in against
                if self.atlas.is_together((name, one.version), hub)
            )
        ]


def companion_bounds(
    hub: str, version: str, python: str, wanted: SpecifierSet, *, pypi_only: bool
) -> str | None:
    """A requirement for the companions that fit this release, by the catalogue. None if none do."""
    pair = companion_pair(hub)
    assert pair
    needs = pair.needs_at(Version(version)) or SpecifierSet()
    plain = SpecifierSet(",".join(str(one).partition("+")[0] for one in wanted))
    if not any(one.version in needs for one in BUNDLED.of(pair.partner)):  # it is too new for that
        return f"{pair.partner}<={version}" if version in plain else None
    fit = [
        one.version
        for one in pair.partners(Version(version), BUNDLED)
        if one.version in plain
        if not pypi_only or (one.is_ordinary and one.is_built_for(python))
    ]
    if len(fit) > 1:
        return f"{pair.partner}>={fit[0]},<={fit[-1]}"
    return f"{pair.partner}=={fit[0]}" if fit else None


def _admits(release: AxisRelease, python: str, pins: Mapping[str, str]) -> bool:
    """Its own bounds must hold for the very releases, and not for those that stand in for them."""
    return not any(python in pythons for pin in pins.items() for pythons in release.refusals(*pin))


def _always_clash(pools: Mapping[str, list[AxisRelease] | None]) -> bool:
    """Whether a proven rule refuses these packages whatever the hubs are, so none need be tried."""
    return any(
        all((pool := pools.get(x)) and all(y.version in clash[x] for y in pool) for x in clash)
        for _, clash in certain_clashes()
    )


def _within_declared_bounds(atlas: Atlas, windows: Windows, python: str) -> Windows:
    """Without the releases whose own bounds on another package leave nothing of its window."""

    def can_be_met(name: str, bounds: str) -> bool:
        if (name, bounds) not in known:
            known[name, bounds] = any(may_meet(atlas, name, x, bounds) for x in windows[name][::-1])
        return known[name, bounds]

    while True:
        known: dict[tuple[str, str], bool] = {}
        left = {
            name: [
                one
                for one in window
                if all(can_be_met(*need) for need in one.bounds_on(python) if need[0] in windows)
            ]
            for name, window in windows.items()
        }
        if left == windows:
            return left
        windows = left
