"""What `compare` finds, as it is stored and printed."""

from typing import Literal

from msgspec import Struct

from rlharness.model.changes import SilentChange
from rlharness.scores.curves import Changed, Estimate, Parting
from rlharness.scores.decision import Verdict

SAME: tuple[Verdict, ...] = ("identical", "close", "equivalent")


class SideSummary(Struct, kw_only=True):
    scores: list[float | None]  # by seed; None where a run gave no number
    score: Estimate | None
    curve: list[tuple[int, Estimate]]
    passed: int  # how many of its runs met the smoke's own bound
    lost: int = 0  # how many crashed, hung or diverged
    no_number: int = 0  # how many ended cleanly, and did not say how well they did
    copies: int = 0  # how many only repeated another seed's numbers
    seconds: float  # the median run, without its build


class SmokeComparison(Struct, kw_only=True):
    smoke: str
    verdict: Verdict
    why: str
    repeatable: bool | None  # None if both sides are recorded results
    seeds: int
    axis: Literal["updates", "reading", "step"]
    a: SideSummary
    b: SideSummary
    difference: Estimate | None = None  # B's score less A's
    margin: float | None = None
    parting: Parting | None = None
    packages: list[Changed] = []
    settings: list[Changed] = []
    crosses: list[SilentChange] = []  # measured changes of behaviour between the two sides
    restored_by: dict[str, str] = {}  # variables with which B was run, and began as A does
    notes: list[str] = []
    as_expected: bool | None = None  # whether B's score is the metric's `expected`, if it has one

    @property
    def is_reproduced(self) -> bool:
        return self.verdict in SAME and self.as_expected is not False

    @property
    def has_stopped_passing(self) -> bool:
        """That fails a check even where the runs are too few to call B worse."""
        failed = self.seeds - self.b.passed - self.b.no_number
        return self.a.passed == self.seeds and failed >= 0.75 * self.seeds

    @property
    def lacks_numbers(self) -> bool:
        """Whether the verdict is open because there was nothing to compare."""
        lacks = any(side.no_number or side.lost == self.seeds for side in (self.a, self.b))
        return self.verdict == "inconclusive" and lacks


class Comparisons(Struct, kw_only=True):
    format: int = 1
    a: str
    b: str
    comparisons: list[SmokeComparison]
    reproduced: bool | None = None  # only if a side is recorded results
    left_out: list[str] = []  # smokes with recorded numbers, which were neither named nor compared

    def exit_code(self, *, is_strict: bool) -> int:
        for one in self.comparisons:
            is_bad = one.verdict == "worse" or one.has_stopped_passing
            if is_bad or (is_strict and not one.is_reproduced):
                return 1
        if is_strict and self.left_out:
            return 1
        return 3 if any(one.lacks_numbers for one in self.comparisons) else 0
