"""Which tables a user asked for, how far they have come, and the atlas as text for a terminal."""

from collections.abc import Sequence
from statistics import median
from typing import TYPE_CHECKING

from msgspec import Struct

from rlharness.commands.atlas.measure import ClosedWindow, Pair, Survey, next_square
from rlharness.knowledge.atlas.store import Atlas
from rlharness.knowledge.atlas.table import Table
from rlharness.knowledge.atlas.view import View, package_in
from rlharness.model.package_lists import package_name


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
    for name in (package_in(atlas, package_name(x)) for x in packages):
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


if TYPE_CHECKING:  # `atlas show` should not wait for the engine to be imported
    from rlharness.commands.atlas.measure import Measured
    from rlharness.commands.atlas.text import Summary


def view_text(view: View) -> str:
    lines = []
    if view.measured_as != view.version:
        lines += [f"The atlas measures {view.package} {view.measured_as} for this series.", ""]
    for package, ranges in view.ranges.items():
        has_status = any(x.status in ("works", "fails") for x in ranges)
        probe = f" {view.probes[package]}" if has_status and package in view.probes else ""
        lines.append(f"{view.package} {view.version} with {package}:{probe}")
        spans = [" to ".join(dict.fromkeys([x.first, x.last])) for x in ranges]
        for span, found in zip(spans, ranges, strict=True):
            details = f": {found.details}" if found.status == "excluded" else f" ({found.details})"
            lines.append(f"  {span:{max(map(len, spans))}}  {found.status}{details}")
            lines += [f"    {found.edge}"] if found.edge else []
        lines.append("")
    lines += view.needs
    if view.outdated:
        lines.append(
            f"Squares left out, since the probe has changed: {view.outdated}. "
            f"`rlharness atlas measure {view.package}` measures again."
        )
    return "\n".join(lines).strip()


def measured_line(measured: "Measured") -> str:
    one = measured.measurement
    pair = f"{measured.library} {one.version} with {measured.partner} {one.against}"
    audit = f", inferred as {one.expected}" if one.expected else ""
    through = f" through {one.through}" if one.through else ""
    cost = f"{one.runs} run{'s' * (one.runs != 1)}, {measured.seconds:.1f} s"
    error = f": {one.error}" if one.error else ""
    return f"{pair}: {one.status}{through}{audit} ({cost}, {measured.cpu_seconds:.1f} CPU s){error}"


def summary_text(summary: "Summary") -> str:
    lines = [
        f"{one.library} with {one.partner}: {'finished' if one.finished else 'not finished'}; "
        f"{one.measured} squares measured, {one.inferred} inferred, {one.excluded} excluded, "
        f"{one.unknown} unknown"
        for one in summary.tables
    ]
    lines.append(f"This call tried {summary.squares} squares with {summary.probes} probes.")
    if summary.median_seconds is not None:
        lines.append(
            f"The median probe took {summary.median_seconds} s "
            f"({summary.median_cpu_seconds} s of CPU time)."
        )
    if summary.audited:
        lines.append(
            f"Of {summary.audited} inferred squares that were run, {summary.agreed} agreed."
        )
    for window in summary.closed:
        lines.append(
            f"A window closed: {window.partner} {window.fails_from} breaks {window.library} "
            f"{', '.join(window.versions)}. {window.error}"
        )
    return "\n".join(lines)
