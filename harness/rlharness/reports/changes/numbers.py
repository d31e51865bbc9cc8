"""How a run's numbers differ from its earlier self, and whether other seeds differ as much."""

from collections.abc import Iterator
from typing import NamedTuple

from rlharness.model.numbers import depends_on_timing, distinct_seeds, same_start
from rlharness.model.results import ENDED_BADLY, CellResult, SeedTable
from rlharness.reports.changes.change import (
    BEYOND_SPREAD,
    OTHER_NUMBERS,
    ROUNDING,
    UNEXPLAINED,
    UNKNOWN_SPREAD,
    WITHIN_SPREAD,
    News,
)
from rlharness.reports.numbers import end_of, readings, told_apart
from rlharness.reports.text import counted
from rlharness.scores.curves import changed_settings


class Spread(NamedTuple):
    """The last returns of a seed table."""

    ends: list[float]
    where: str
    is_earlier: bool

    def covers(self, old: float, new: float) -> bool:
        """A table belongs to one of the two runs, so it is the other's end that must fit it."""
        low, high = min(self.ends), max(self.ends)
        judged = float(f"{new if self.is_earlier else old:.6g}")  # a table keeps six digits
        return old == new or (low <= judged <= high and abs(new - old) <= high - low)

    def __str__(self) -> str:
        seeds = counted(len(self.ends), "seed")
        return f"the spread of {seeds}{self.where} ({min(self.ends):.5g} to {max(self.ends):.5g})"


class SeedTables(NamedTuple):
    earlier: list[SeedTable]
    now: list[SeedTable]

    def spread_for(self, run: CellResult) -> Spread | None:
        """From the cell's own table, or else from its smoke's on another stack or target."""
        found = [(x, tables is self.earlier) for tables in self for x in tables]
        found = [x for x in found if x[0].smoke == run.smoke and run.control in (None, "frozen")]
        found.sort(key=lambda x: (x[0].device != run.device, x[0].stack != run.stack))
        for table, is_earlier in found:
            runs = table.controls if run.control else distinct_seeds(table)
            if len(ends := [x.return_after for x in runs if x.return_after is not None]) > 1:
                where = f" on {table.stack}" * (table.stack != run.stack)
                where += f" with {table.device}" * (table.device != run.device)
                return Spread(ends, where, is_earlier)
        return None


def number_news(old: CellResult, new: CellResult, tables: SeedTables) -> Iterator[News]:
    """A run that crashed has the numbers of wherever it stopped, which say nothing."""
    if any(run.reason not in (None, *ENDED_BADLY) for run in (old, new)):
        return
    if not (first := _first_difference(old, new)):
        return
    is_same_lock = bool(old.lock_sha256) and old.lock_sha256 == new.lock_sha256
    kind, words = UNEXPLAINED if is_same_lock else OTHER_NUMBERS, [*_ends(old, new), first]
    was, end, spread = end_of(old), end_of(new), tables.spread_for(new)
    # Even a training that does not repeat begins the same, unless something has changed.
    varies = any(map(depends_on_timing, (old, new))) and (not new.agent or same_start(old, new))
    if varies and spread and was is not None and end is not None:
        is_within = spread.covers(was, end)
        kind = WITHIN_SPREAD if is_within else BEYOND_SPREAD
        words[0] += f", {'within' if is_within else 'beyond'} {spread}"
    elif varies:
        kind = UNKNOWN_SPREAD
        words.insert(1, "it does not repeat exactly, and no seed table shows how much it varies")
    elif not (is_same_lock or any(x.differs(exactly=False) for x in readings(old, new))):
        kind = ROUNDING
    yield kind, "; ".join([*words, *map(str, changed_settings(old, new))])


def _first_difference(old: CellResult, new: CellResult) -> str | None:
    for exactly in (False, True):
        if found := next((x for x in readings(old, new) if x.differs(exactly=exactly)), None):
            return f"they part at {found.what}, {' → '.join(told_apart(found.a, found.b))}"
    if old.whole_curve != new.whole_curve and old.whole_curve and new.whole_curve:
        return "its curve differs between the points that were kept"
    digests = (old.first_updates, new.first_updates), (old.last_parameters, new.last_parameters)
    return "its weights differ" if any(a and b and a != b for a, b in digests) else None


def _ends(old: CellResult, new: CellResult) -> Iterator[str]:
    was, end = end_of(old), end_of(new)
    if was is not None and end is not None:
        moved = " → ".join(told_apart(was, end))
        yield f"its end is still {end:.5g}" if was == end else f"its end went {moved}"
    if old.updates != new.updates:
        yield f"{old.updates:,} → {new.updates:,} updates"
