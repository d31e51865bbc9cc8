"""The history of any package, read from its releases when a question is asked."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from rlharness.knowledge.api_history import Timeline
from rlharness.knowledge.source_lookup import ReleaseSource
from rlharness.knowledge.survey import AT_ONCE, Survey, survey
from rlharness.logs.tracebacks import Frame
from rlharness.packages.published import Published
from rlharness.packages.releases import DatedRelease

_FIRST_SAMPLES = 12
_MOST_SAMPLES = 40
_LEAST_SOURCE = 12  # a shorter line is found in any file


class SourceHistory(Timeline):
    def __init__(self, package: str, published: Published) -> None:
        self.package, self._published = package, published

    @property
    def releases(self) -> list[DatedRelease]:
        return self._published.of(self.package)

    def source(self, place: int) -> ReleaseSource:
        return ReleaseSource(self._published.files(self.package, self.releases[place].version))

    def survey(self, test: Callable[[ReleaseSource], bool | None], around: Iterable[int]) -> Survey:
        def tested(place: int) -> bool | None:
            source = self.source(place)
            return test(source) if source.files.checksums else None

        return survey(len(self.releases), tested, around, self._published.for_each)

    def quoted_by(self, frames: Sequence[tuple[str, Frame]], among: Sequence[int]) -> list[int]:
        """The releases among these that fit the frames best. Each comes with its file's path.

        Empty unless some quoted line is at its very number in them.
        """
        fit, scores = partial(self._fit, frames), dict[int, tuple[int, int]]()
        wanted = {*among[:: -max(len(among) // _FIRST_SAMPLES, 1)], *among[-1:]}
        with ThreadPoolExecutor(AT_ONCE) as pool:
            while wanted and len(scores) < _MOST_SAMPLES:
                scores |= zip(wanted, pool.map(fit, wanted), strict=True)
                wanted = _around_the_best(scores, among)
        best = max(scores.values(), default=(0, 0))
        fitting = [place for place, score in scores.items() if score == best and best[0]]
        return [place for place in among if fitting and min(fitting) <= place <= max(fitting)]

    def _fit(self, frames: Sequence[tuple[str, Frame]], place: int) -> tuple[int, int]:
        """How many of the lines are at their numbers, and then how near the others are."""
        exact = nearness = 0
        for path, frame in frames:
            lines = (self.source(place).files.read(path) or "").split("\n")
            found = [n for n, line in enumerate(lines, 1) if line.strip() == frame.source]
            distance = min((abs(n - int(frame.number)) for n in found), default=10**4)
            exact, nearness = exact + (distance == 0), nearness - distance
        return exact, nearness


def is_telling(frame: Frame) -> bool:
    return len(frame.source) >= _LEAST_SOURCE and 0 < len(frame.number.strip("0")) < 7


def _around_the_best(scores: dict[int, tuple[int, int]], among: Sequence[int]) -> set[int]:
    """Untested releases on either side of those that fit best so far."""
    tested, top = sorted(scores), max(scores.values())
    if len(set(scores.values())) == 1 and not top[0]:
        return set()
    best = [n for n, place in enumerate(tested) if scores[place] == top]
    padded = [-1, *tested, among[-1] + 1]
    wanted: set[int] = set()
    for low, high in (padded[best[0] : best[0] + 2], padded[best[-1] + 1 : best[-1] + 3]):
        gap = [place for place in among if low < place < high]
        wanted |= {gap[len(gap) * part // 3] for part in (1, 2) if gap}
    return wanted
