"""The pairs of each smoke as a table: a row for each stack that saves, a column for each loader."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rlharness.model.results import PairOutcome, PairResult
from rlharness.model.targets import DEFAULT_PLATFORM
from rlharness.reports.cells import FRAMEWORKS, WORKING, Cell, Subject, listed_order, place_name
from rlharness.reports.text import counted, natural
from rlharness.reports.versions import installed, order_stacks

EXPLANATION = (
    "Each row is a stack that saved a checkpoint, and each column a stack that loaded it. "
    "The loaded policy was then asked for its outputs on fixed inputs."
)


class Mark(NamedTuple):
    symbol: str
    label: str
    meaning: str

    @property
    def slug(self) -> str:
        return self.label.replace(" ", "-")

    def __str__(self) -> str:
        return f"{self.symbol} {self.label}"


MARKS: dict[PairOutcome, Mark] = {
    "same": Mark("✓", "same", "it loads, and gives the same outputs up to rounding"),
    "differs": Mark("≠", "differs", "it loads with no error, but gives other outputs"),
    "fails": Mark("✗", "fails", "the command that saves or loads it fails"),
    "not-run": Mark("○", "not run", "there is no verdict on these two stacks"),
}


ONE_NUMBER = Mark("✓", "same number", "it loads, and the one number that was compared is the same")


def mark_of(pair: PairResult | None) -> Mark:
    """Merged runs of different stacks leave gaps, which nobody has run."""
    if pair and pair.outcome == "same" and pair.outputs == 1:
        return ONE_NUMBER
    return MARKS[pair.outcome if pair else "not-run"]


class Note(NamedTuple):
    """The pairs of one table that went wrong in the same way."""

    number: int
    mark: Mark
    text: str
    pairs: list[PairResult]

    @property
    def command(self) -> str:
        pair = self.pairs[0]
        stacks = (word for x in dict.fromkeys([pair.saver, pair.loader]) for word in ("--stack", x))
        return shlex.join(["rlharness", "checkpoints", pair.smoke, *stacks])


@dataclass(frozen=True)
class PairTable:
    smoke: str
    platform: str  # empty, if all ran on the default one
    place: str
    stacks: list[str]  # oldest first
    pairs: dict[tuple[str, str], PairResult]  # by saver and loader
    notes: list[Note]
    note_of: dict[tuple[str, str], Note]
    untried: list[str]  # stacks in which the smoke works, and which are in no pair

    @property
    def title(self) -> str:
        return f"{self.smoke} ({self.platform})" if self.platform else self.smoke

    def mark(self, saver: str, loader: str) -> str:
        mark, note = mark_of(self.pairs.get((saver, loader))), self.note_of.get((saver, loader))
        return f"{mark} ({note.number})" if note else str(mark)


def build_pair_tables(pairs: list[PairResult], cells: Sequence[Cell] = ()) -> list[PairTable]:
    groups = defaultdict(list)
    for pair in pairs:
        groups[pair.smoke, pair.platform].append(pair)
    names_platforms = any(platform != DEFAULT_PLATFORM for _, platform in groups)
    tables = [
        _table(smoke, platform if names_platforms else "", group, _working(cells, smoke, platform))
        for (smoke, platform), group in groups.items()
    ]
    return sorted(
        tables,
        key=lambda t: (listed_order(FRAMEWORKS, _framework(t.smoke)), natural(t.smoke), t.platform),
    )


def count_marks(tables: list[PairTable]) -> dict[Mark, int]:
    counts = Counter(
        mark_of(t.pairs.get((a, b))) for t in tables for a in t.stacks for b in t.stacks
    )
    order = (MARKS["same"], ONE_NUMBER, *MARKS.values())
    return {mark: counts[mark] for mark in order if counts[mark]}


def summary(tables: list[PairTable]) -> str:
    counts = count_marks(tables)
    parts = [f"{count:,} {mark.label}" for mark, count in counts.items()]
    return f"{counted(sum(counts.values()), 'checkpoint pair')}: {', '.join(parts)}."


def pair_subjects(pair: PairResult) -> list[Subject]:
    """Checkpoints are saved and loaded on the CPU."""
    place = place_name(pair.platform, "cpu")
    return [Subject(stack, pair.smoke, place) for stack in dict.fromkeys([pair.saver, pair.loader])]


def pair_name(pair: PairResult) -> str:
    platform = f" ({pair.platform})" * (pair.platform != DEFAULT_PLATFORM)
    return f"{pair.smoke}, saved in {pair.saver} and loaded in {pair.loader}{platform}"


def explanation(pair: PairResult) -> str:
    own = f"{pair.saver} {pair.own_trouble}" if pair.own_trouble else None
    return ": ".join(filter(None, (own, pair.detail or pair.reason)))


def _working(cells: Sequence[Cell], smoke: str, platform: str) -> set[str]:
    alike = (c for c in cells if (c.smoke, c.platform, c.device) == (smoke, platform, "cpu"))
    return {cell.stack for cell in alike if cell.status in WORKING and not cell.external}


def _table(smoke: str, platform: str, pairs: list[PairResult], working: set[str]) -> PairTable:
    versions: dict[str, dict[str, str]] = {x: {} for p in pairs for x in (p.saver, p.loader)}
    versions |= {pair.saver: installed(pair) for pair in pairs if pair.python}
    stacks = sorted(versions, key=order_stacks(_framework(smoke), versions).key)
    place = {stack: number for number, stack in enumerate(stacks)}
    alike = defaultdict(list)
    for pair in sorted(pairs, key=lambda pair: (place[pair.saver], place[pair.loader])):
        if pair.outcome != "same":
            alike[MARKS[pair.outcome], explanation(pair)].append(pair)
    notes = [Note(number, *how, group) for number, (how, group) in enumerate(alike.items(), 1)]
    note_of = {(pair.saver, pair.loader): note for note in notes for pair in note.pairs}
    by_stacks = {(pair.saver, pair.loader): pair for pair in pairs}
    untried = sorted(working - {*stacks}, key=natural)
    target = pair_subjects(pairs[0])[0].place
    return PairTable(smoke, platform, target, stacks, by_stacks, notes, note_of, untried)


def _framework(smoke: str) -> str:
    return smoke.rpartition("/")[0]
