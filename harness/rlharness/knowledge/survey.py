"""Finding which of a package's releases have something, by reading only a few of them."""

from bisect import bisect_right
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import NamedTuple

# A set of releases as a bit mask: bit n stands for the nth release, and -1 for them all.
ReleaseSet = int
Test = Callable[[int], bool | None]  # of the nth release; None if it cannot be read
Mapper = Callable[[Test, Iterable[int]], Iterable[bool | None]]  # `map`, perhaps in parallel
AT_ONCE = 8
_MOST_EDGES = 3
_EVEN_SAMPLES = 12
_FEW = 80  # releases, of which every second is read before none is said to have it


class Survey(NamedTuple):
    having: ReleaseSet
    lacking: ReleaseSet


def survey(count: int, test: Test, around: Iterable[int], each: Mapper = map) -> Survey:
    """Test releases at growing distances from the first of `around`, and close in on each change.

    Two tested releases that agree stand for those between them. Others are in neither set.
    """
    around = list(around) or [count - 1]
    steps = (sign * 3**power for power in range(6) for sign in (-1, 1))
    wanted = {0, count - 1, *around, *(around[0] + step for step in steps)} & {*range(count)}
    answers: dict[int, bool | None] = {}
    while wanted:
        answers |= zip(wanted, each(test, wanted), strict=True)
        wanted = _within_changes(answers, around[0])
        seen = set(answers.values())
        if True not in seen or seen == {True, None}:  # a short run may lie between them
            wanted = set(range(0, count, count // _EVEN_SAMPLES + 1)) - answers.keys()
        if not wanted and False in seen and True not in seen and count <= _FEW:
            wanted = set(range(0, count, 2)) - answers.keys()
    sets = {True: 0, False: 0}
    for low, high in pairwise([*(known := _known(answers)), *known[-1:]]):
        stop = high + 1 if answers[low] == answers[high] else low + 1
        sets[bool(answers[low])] |= (1 << stop) - (1 << low)
    return Survey(sets[True], sets[False])


def _known(answers: dict[int, bool | None]) -> list[int]:
    return sorted(place for place, answer in answers.items() if answer is not None)


def _within_changes(answers: dict[int, bool | None], centre: int) -> set[int]:
    """Untested releases that divide the nearest gaps whose two ends differ."""
    known = _known(answers)
    gaps = [(low, high) for low, high in pairwise(known) if answers[low] != answers[high]]
    rank = {place: abs(n - bisect_right(known, centre)) for n, place in enumerate(known, 1)}
    wanted: set[int] = set()
    for low, high in sorted(gaps, key=lambda gap: rank[gap[0]])[:_MOST_EDGES]:
        untested = [place for place in range(low, high) if place not in answers]
        wanted |= {untested[len(untested) * part // 4] for part in (1, 2, 3) if untested}
    return wanted
