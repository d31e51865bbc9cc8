"""Which tables a user asked for, and how far they have come."""

from collections.abc import Sequence
from statistics import median

from msgspec import Struct

from rlharness.commands.atlas.measure import ClosedWindow, Pair, Survey, next_square
from rlharness.knowledge.atlas.store import Atlas
from rlharness.knowledge.atlas.table import Table
from rlharness.model import names


class Coverage(Struct, kw_only=True):
    """The counts of one table's squares."""

    library: str
    partner: str
    finished: bool
    measured: int
    inferred: int
    excluded: int  # by declared bounds, for want of a Python, or as not used together
    unknown: int
    probes: int  # the runs behind all its measured squares


class Summary(Struct, kw_only=True):
    """All but `tables` is about this call alone."""

    tables: list[Coverage]
    squares: int
    probes: int
    median_seconds: float | None  # of one probe, with locking and building its environment
    median_cpu_seconds: float | None
    audited: int
    agreed: int
    closed: list[ClosedWindow]


def select_pairs(atlas: Atlas, packages: Sequence[str]) -> list[Pair]:
    """A library's own tables, or those against a package that has none. By default, all."""
    pairs = []
    for name in (names.choose(one, atlas.packages, "package") for one in packages):
        pairs += [
            pair for pair in atlas.pairs if pair[0 if atlas.entry(name).against else 1] == name
        ]
    return list(dict.fromkeys(pairs)) or atlas.pairs


def summarise(survey: Survey, pairs: Sequence[Pair]) -> Summary:
    ran = [one for one in survey.measured if one.measurement.runs]
    wall = [one.seconds / one.measurement.runs for one in ran]
    cpu = [one.cpu_seconds / one.measurement.runs for one in ran]
    audits = [one.measurement for one in survey.measured if one.measurement.expected]
    return Summary(
        tables=[coverage(survey.atlas.table(*pair)) for pair in pairs],
        squares=len(survey.measured),
        probes=sum(one.measurement.runs for one in ran),
        median_seconds=round(median(wall), 1) if ran else None,
        median_cpu_seconds=round(median(cpu), 1) if ran else None,
        audited=len(audits),
        agreed=sum(one.status == one.expected for one in audits),
        closed=survey.closed,
    )


def coverage(table: Table) -> Coverage:
    grid, every = table.grid, len(table.rows) * len(table.columns)
    inferred = (grid.inferred["works"] | grid.inferred["fails"]).bit_count()
    excluded = every - (grid.allowed | grid.measured).bit_count()
    measured = sum(one.status != "unknown" for one in table.measurements.values())
    return Coverage(
        library=table.library,
        partner=table.partner,
        finished=every > 0 and next_square(table) is None,
        measured=measured,
        inferred=inferred,
        excluded=excluded,
        unknown=every - measured - inferred - excluded,
        probes=sum(one.runs for one in table.measurements.values()),
    )
