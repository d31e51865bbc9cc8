"""Choosing releases where tables chain: a hub's neighbour may have neighbours of its own.

Stable-Baselines3 brings gymnasium, which works with only some releases of NumPy and of MuJoCo.
Windows alone would let an installer take a failing pair from two of them. So one release of each
such package is picked, by backtracking, and each window then holds what suits the other picks.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from rlharness.knowledge.atlas.records import AxisRelease, Status
from rlharness.knowledge.atlas.store import Atlas, Pin
from rlharness.knowledge.atlas.wishes import Wish, may_meet

Windows = dict[str, list[AxisRelease]]  # each oldest first
Picks = dict[str, AxisRelease]


class Settled(NamedTuple):
    windows: Windows
    installed: list[str]  # the hubs, the chained packages that were asked for, and what they bring
    is_known: bool  # every table between the picks says that they work


@dataclass
class Graph:
    """For one Python, with a release of each hub."""

    atlas: Atlas
    python: str
    wishes: Mapping[str, Wish]
    hubs: Picks
    pool: Callable[[str], list[AxisRelease] | None]  # None for a package in which it has no say
    ruled_out: set[tuple[Pin, Pin]]
    sure: bool  # what was asked for must be known to work, and not only not known to fail

    def settle(self, windows: Windows) -> Settled | None:
        """`windows` are those that the hubs leave. None if no releases in them fit together."""
        chained = {name: windows[name] for name in windows if self._is_chained(name)}
        picks = self._pick(self.hubs, chained)
        if picks is None:
            return None
        near = dict.fromkeys(x for name in picks for x in self.atlas.entry(name).uses)
        settled = dict(windows)
        for name in dict.fromkeys([*picks, *chained, *near]):
            if name not in self.hubs and self._is_used_with(name, picks):
                releases = windows.get(name) or self.pool(name) or []
                if window := self._window(name, releases, picks):
                    settled[name] = window
        is_known = all(self._works(name, release, picks) for name, release in picks.items())
        brought = {x for name, release in picks.items() for x in self._brought(name, release)}
        return Settled(settled, [*picks, *sorted(brought - picks.keys())], is_known)

    def _pick(self, picks: Picks, left: Windows) -> Picks | None:
        """`left` has the releases that suit every pick so far."""
        pending = self._pending(picks)
        if not pending:
            return picks
        left = left | {
            name: self._suiting(name, left.get(name, self.pool(name) or []), picks)
            for name in pending
        }
        if not all(left[name] for name in pending):
            return None
        hubs = list(self.atlas.spokes)
        name = min(pending, key=lambda x: hubs.index(x) if x in hubs else len(hubs))
        best_last = sorted(left[name], key=lambda release: self._works(name, release, picks))
        for release in reversed(best_last):
            if found := self._pick(picks | {name: release}, left):
                return found
        return None

    def _pending(self, picks: Picks) -> list[str]:
        """The chained packages that will be installed, and have no pick yet."""
        required = {
            name
            for name in filter(self._is_required, self.atlas.neighbours)
            if self.atlas.entry(name).against or picks.keys() & set(self.atlas.neighbours[name])
        }
        brought = {x for name, release in picks.items() for x in self._brought(name, release)}
        names = required | {name for name in brought if self._is_used_with(name, picks)}
        chained = filter(self._is_chained, sorted(names - picks.keys()))
        return [name for name in chained if self.pool(name) is not None]

    def _brought(self, name: str, release: AxisRelease) -> set[str]:
        """Its neighbours that it requires. A source release declares nothing that was read."""
        entry, extras = self.atlas.entry(name), self.wishes.get(name, Wish(name)).extras
        declared = {x for x, _ in release.bounds_on(self.python)}
        if not declared:
            declared = {x for x in entry.against if self.atlas.entry(x).standalone} - {*entry.uses}
        declared |= {x for extra in extras for x in release.extras.get(extra, [])}
        return declared.intersection(self.atlas.neighbours[name])

    def _is_required(self, name: str) -> bool:
        return name in self.wishes and self.wishes[name].required

    def _is_chained(self, name: str) -> bool:
        """Whether it has a table with anything but the hubs, whose windows settle the rest."""
        return any(x not in self.hubs for x in self.atlas.neighbours.get(name, ()))

    def _is_used_with(self, name: str, picks: Picks) -> bool:
        others = [(x, picks[x].version) for x in self.atlas.neighbours[name] if x in picks]
        pins = ((name, release.version) for release in self.atlas.releases(name))
        return name in picks or any(self.atlas.is_together(x, y) for x in pins for y in others)

    def _window(self, name: str, releases: list[AxisRelease], picks: Picks) -> list[AxisRelease]:
        """It ends at the package's own pick, and holds nothing less well known than that."""
        fitting = self._suiting(name, releases, picks)
        if (pick := picks.get(name)) is None:
            return fitting
        fitting = fitting[: fitting.index(pick) + 1]
        is_known = self._works(name, pick, picks)
        return [x for x in fitting if not is_known or self._works(name, x, picks)]

    def _suiting(self, name: str, releases: list[AxisRelease], picks: Picks) -> list[AxisRelease]:
        def suits(release: AxisRelease) -> bool:
            for other, status in self._statuses(name, release, picks):
                is_asked = self.sure and any(
                    self._is_required(x) and x not in self.hubs for x in (name, other)
                )
                if status == "fails" or (is_asked and status != "works"):
                    return False
            return all(
                self._allows(release, other, pick) and self._allows(pick, name, release)
                for other, pick in picks.items()
            )

        return list(filter(suits, releases))

    def _allows(self, release: AxisRelease, name: str, other: AxisRelease) -> bool:
        bounds = (x for package, x in release.bounds_on(self.python) if package == name)
        return all(may_meet(self.atlas, name, other, x) for x in bounds)

    def _works(self, name: str, release: AxisRelease, picks: Picks) -> bool:
        return all(status == "works" for _, status in self._statuses(name, release, picks))

    def _statuses(
        self, name: str, release: AxisRelease, picks: Picks
    ) -> Iterator[tuple[str, Status]]:
        """With each pick that it shares a table with, and is used with."""
        pin = name, release.version
        for other in ((x, picks[x].version) for x in self.atlas.neighbours[name] if x in picks):
            if {(pin, other), (other, pin)} & self.ruled_out:
                yield other[0], "fails"
            elif self.atlas.is_together(pin, other):
                yield other[0], self.atlas.status(pin, other)
