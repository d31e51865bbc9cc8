"""The steps and the answer of a search. This is the JSON that `bisect` prints."""

from typing import Literal

from msgspec import Struct

from rlharness.commands.bisect.trials import Verdict

SKIPPED_BECAUSE = {
    "different": "fails in another way",
    "uninstallable": "cannot be installed",
    "flaky": "gives a different result each time",
    "unclear": "scores too near the bound to tell",
}
Hunt = Literal["failure", "same", "at-least", "at-most"]


class Change(Struct):
    """A package on the good side and on the bad side. None means absent."""

    package: str
    good: str | None
    bad: str | None


def changes(good: dict[str, str], bad: dict[str, str]) -> list[Change]:
    names = sorted(name for name in {*good, *bad} if good.get(name) != bad.get(name))
    return [Change(name, good.get(name), bad.get(name)) for name in names]


class Step(Struct, kw_only=True):
    """One try of one candidate."""

    candidate: str
    run: int = 0  # how many steps the candidate had before
    seed: int = 0
    verdict: Verdict
    reason: str | None = None
    detail: str | None = None
    rule: str | None = None
    notes: list[str] = []  # what had to be changed to install this candidate
    values: list[float | None] = []  # the metric of each seed
    variables: dict[str, str] = {}  # of the switch that it tries
    changes: list[str] = []  # what a mixture of two stacks takes from the bad one
    packages: dict[str, str] = {}
    content: str | None = None  # equal for steps in the same environment
    same_as: str | None = None  # the candidate with the same environment, whose run is reused
    lock: str | None = None
    log: str | None = None
    resumed: bool = False

    @property
    def counts(self) -> bool:
        """Whether it was a run of its own that narrowed the search."""
        return self.verdict in ("good", "bad") and self.same_as is None


class Skipped(Struct):
    candidate: str
    verdict: Verdict
    detail: str | None


class Side(Struct, kw_only=True):
    """How the runs of one candidate ended. With a bound, each seed counts by its own score."""

    candidate: str
    bad: int
    good: int
    other: int = 0  # they failed in another way
    distinct: int  # how many are not copies of another

    @property
    def share(self) -> str:
        return f"{self.bad} of {self.bad + self.good + self.other}"


class Contrast(Struct, kw_only=True):
    """A bad candidate and a good one, on whose difference the answer rests."""

    bad: Side
    good: Side
    doubt: float | None  # None if their runs are copies, which show nothing about other seeds

    @property
    def counts(self) -> str:
        other = f", of which {self.good.other} failed in another way" * bool(self.good.other)
        return f"{self.bad.share} runs were bad, against {self.good.share}{other}"


class Found(Struct, kw_only=True):
    """The boundary among one package's releases, or among days."""

    package: str
    last_good: str
    first_bad: str
    undecided: list[str]
    skipped: list[Skipped]


class Switched(Struct, kw_only=True):
    """What came of running a bad candidate with the variables of known switches."""

    candidate: str
    variables: dict[str, str]
    restores: bool
    detail: str | None
    why: str
    sources: list[str]


class Answer(Struct, kw_only=True):
    format: int = 1
    package: str
    between: Literal["releases", "days", "stacks"]
    hunt: Hunt = "failure"
    good: str
    bad: str
    python: str
    last_good: str | None = None  # on the way from the good end to the bad one
    first_bad: str | None = None
    direction: Literal["broke", "fixed"]
    candidates: int
    probes: int = 0
    confidence: float | None = None  # that the boundary is right; None if no figure can be given
    evidence: list[Contrast] = []
    unconfirmed: Contrast | None = None  # where the runs ended with too much doubt
    undecided: list[str] = []  # skipped, and between the two
    skipped: list[Skipped] = []
    culprits: list[Change] | list[str] = []  # between stacks, only their names
    changes: list[Change] = []  # the culprits with their versions
    causes: list[list[str]] = []  # between stacks: the culprits, in sets that each suffice
    releases: list[Found] = []  # between stacks: each culprit's first bad release
    undoing_cures: bool | None = None  # the bad stack without the culprits; None if unknown
    moved: list[Change] = []  # what else differs across the boundary
    failure: str | None = None
    known_rule: str | None = None
    rule: str | None = None  # TOML
    switches: list[Switched] = []
    notes: list[str] = []
    problem: str | None = None  # why nothing was found
    history: list[Step] = []
