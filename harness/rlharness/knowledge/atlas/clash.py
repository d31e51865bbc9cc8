"""Why some requirements cannot be met together, and the smallest change that ends that."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice, product
from typing import Protocol

from msgspec import Struct
from packaging.requirements import Requirement

from rlharness.knowledge.atlas.advice import advise
from rlharness.knowledge.atlas.choices import Chooser
from rlharness.knowledge.atlas.records import AxisRelease
from rlharness.knowledge.atlas.store import Atlas
from rlharness.knowledge.atlas.wishes import Wish, candidates, wishes_on
from rlharness.knowledge.fingerprints.diff import changes_between
from rlharness.knowledge.fingerprints.store import FingerprintStore
from rlharness.model.changes import SilentChange, releases_crossed
from rlharness.model.package_lists import BARE_URL
from rlharness.model.stacks import Packages
from rlharness.packages.companions import companions
from rlharness.packages.project.dependencies import pinned
from rlharness.system.privacy import without_credentials

Possible = Callable[[Sequence[str]], bool]  # whether these requirements can be met together
_MOST_CHANGES_TRIED = 120


class Clash(Struct, kw_only=True):
    pins: list[str]  # these cannot be met together, though any fewer of them can
    reason: str
    error: str | None = None  # with which the nearest pair was seen to fail
    basis: str | None = None  # `measured` or `inferred`, if the atlas is what rules them out
    replace: str | None = None  # the one of `pins` that is best changed
    change: str | None = None  # what to ask for in its place
    crosses: list[SilentChange] = []  # the measured changes of behaviour that come with that


class Solver(Protocol):
    refusal: str  # why an installer refused the last requirements, if one did

    def can_meet(self, required: Sequence[str], bounds: Sequence[str], *, surely: bool) -> bool:
        """With `surely`, only by a set that the atlas knows to work."""


def find_clash(atlas: Atlas, asked: Packages, python: str | None, solver: Solver) -> Clash:
    """For requirements that cannot be met. A bound from a `-c` file may be one of the pins."""
    everything = [*asked.requirements, *asked.constraints]
    bounds = set(asked.constraints) - set(asked.requirements)

    def possible(pins: Sequence[str], *, surely: bool = False) -> bool:
        required = [pin for pin in pins if pin not in bounds]
        bounded = [pin for pin in pins if pin in bounds]
        return not required or solver.can_meet(required, bounded, surely=surely)

    pins = fewest_that_clash(everything, possible)
    possible(pins)
    clash = _explain(atlas, pins, python)
    if clash and solver.refusal and not Chooser(atlas, []).can_meet(pins, [], surely=True):
        clash.reason += f" Other releases do not install: {solver.refusal}"
    elif solver.refusal or not clash:
        where = f"Python {python}" if python else "one version of Python"
        reason = solver.refusal or f"No releases of these that fit each other exist for {where}."
        clash = Clash(pins=list(map(without_credentials, pins)), reason=reason)
    _add_smallest_change(clash, atlas, everything, partial(possible, surely=True))
    return clash


def fewest_that_clash(requirements: Sequence[str], possible: Possible) -> list[str]:
    """Drop what is not needed for the clash: halves at first, and then one at a time."""
    left, size = list(requirements), max(len(requirements) // 2, 1)
    while size:
        for start in reversed(range(0, len(left), size)):
            if (rest := left[:start] + left[start + size :]) and not possible(rest):
                left = rest
        size //= 2
    return left


def _add_smallest_change(
    clash: Clash, atlas: Atlas, requirements: Sequence[str], possible: Possible
) -> None:
    """The change of one pin with which all the requirements can be met.

    It crosses as few changes of behaviour as it can, and then as few releases.
    """
    nearest = sorted(one for pin in clash.pins for one in _changes(atlas, pin))
    store = FingerprintStore(atlas.folder.parent)
    changes = [
        (pin, f"{_named(pin)}=={new}", changes_between(store, {pin: old}, {pin: new}))
        for *_, pin, old, new in islice(nearest, _MOST_CHANGES_TRIED)
    ]
    for pin, change, crossed in sorted(changes, key=lambda found: releases_crossed(found[2])):
        if possible([change if one == pin else one for one in requirements]):
            clash.replace, clash.change = without_credentials(pin), change
            clash.crosses = crossed
            return
    for pin in clash.pins:  # the atlas does not have its releases
        free = _named(pin)
        if free != pin and possible([free if one == pin else one for one in requirements]):
            clash.replace, clash.change = without_credentials(pin), free
            return


def _named(pin: str) -> str:
    if BARE_URL.fullmatch(pin):
        return pin
    asked = Requirement(pin)
    return asked.name + (f"[{','.join(sorted(asked.extras))}]" if asked.extras else "")


def _changes(atlas: Atlas, pin: str) -> Iterator[tuple[int, bool, bool, str, str, str]]:
    """Each other release, after the nearest that the pin allows, by their distance.

    On a tie, a hub stays and a library moves up.
    """
    for package, wish in wishes_on("3.10", [pin]).items():
        every, found = atlas.releases(package), candidates(atlas, package, wish)
        places = list(map(every.index, found.releases))
        for place, release in enumerate(every):
            if found.stand_in or place not in places:
                distance, old = min((abs(place - at), every[at].version) for at in places)
                is_hub, is_down = package in atlas.spokes, place < places[0]
                yield (
                    distance,
                    is_hub,
                    is_down,
                    pin,
                    pinned(Requirement(pin)) or old,
                    release.version,
                )


def _explain(atlas: Atlas, pins: Sequence[str], python: str | None) -> Clash | None:
    """What the atlas has against these pins. None if it is not the atlas that rules them out."""
    wishes = wishes_on(python or "3.10", pins)
    clash = Clash(pins=list(map(without_credentials, pins)), reason="")
    for pair in companions().pairs:  # a pin of jaxlib holds jax to about the same number
        if pair.implies_partner and pair.partner in wishes:
            wishes.setdefault(pair.package, Wish(pair.package, wishes[pair.partner].bounds))
    found = {name: candidates(atlas, name, wish) for name, wish in wishes.items()}
    pools = {name: one.releases for name, one in found.items() if not one.stand_in}
    sentences = list(_windows_in_words(atlas, wishes, pools))
    for library, partner in (pair for pair in atlas.pairs if set(pair) <= pools.keys()):
        row, column = min(
            product(pools[library], pools[partner]), key=lambda two: abs(two[0].day - two[1].day)
        )
        table = atlas.table(library, partner)
        square = table.square((table.row_of[row.version], table.column_of[column.version]), partner)
        both = f"{library} {row.version} with {partner} {column.version}"
        if square.status == "fails":
            clash.error, clash.basis = square.error, square.basis
            sentences.append(f"{both} fails ({square.basis}): {square.error}")
        elif square.excluded and table.is_together(row.version, column.version):
            sentences.append(f"{both} cannot be installed: {square.excluded}.")
    sentences += [rule.explanation for rule in advise(python or "3.12", wishes, [], {}).refusals]
    clash.reason, clash.basis = " ".join(sentences), clash.basis or "inferred"
    return clash if sentences else None


def _windows_in_words(
    atlas: Atlas, wishes: dict[str, Wish], pools: dict[str, list[AxisRelease]]
) -> Iterator[str]:
    for hub, spokes in atlas.spokes.items():
        for name in filter(pools.__contains__, spokes):
            pins = [(name, one.version) for one in pools[name]]
            working = [
                column.version
                for column in atlas.releases(hub)
                if any(atlas.status(pin, (hub, column.version)) == "works" for pin in pins)
            ]
            if working and (hub in pools or not atlas.entry(name).standalone):
                span = " to ".join(dict.fromkeys([working[0], working[-1]]))
                yield f"{wishes[name].name}{wishes[name].bounds} works with {hub} {span}."
