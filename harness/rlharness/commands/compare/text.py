"""A comparison of two sides in words, for the terminal and for its page."""

from collections.abc import Iterator

from rlharness.commands.compare.answer import SAME, Comparisons, SideSummary, SmokeComparison
from rlharness.model.changes import in_brief
from rlharness.reports.text import counted, one_line, printable
from rlharness.reports.versions import COLUMNS
from rlharness.scores.curves import Changed, Parting

MOST_CHANGES = 12
CURVE_ROWS = 6
_FIRST = {"python", *(name for names in COLUMNS.values() for name in names)}


def render(found: Comparisons) -> str:
    lines = [f"A: {one_line(found.a)}", f"B: {one_line(found.b)}"]
    for one in found.comparisons:
        lines += ["", one_line(f"{one.smoke}: {one.verdict}, {one.why}")]
        lines += [f"  {title + ':':12}{one_line(text)}" for title, text in facts(one, MOST_CHANGES)]
        lines += [f"  {'Note:':12}{one_line(note)}" for note in one.notes]
        if one.verdict not in ("identical", "close"):
            lines += [f"  {row}" for row in _curve_rows(one)]
    if found.reproduced is not None:
        lines += ["", conclusion(found)]
    return printable("\n".join(lines))


def conclusion(found: Comparisons) -> str:
    if found.reproduced:
        return "reproduced"
    others = [
        f"{one.smoke} is {'not its expected number' if one.verdict in SAME else one.verdict}"
        for one in found.comparisons
        if not one.is_reproduced
    ]
    others += [
        f"{name} is recorded, but is compared only if you name it" for name in found.left_out
    ]
    return f"not reproduced: {', '.join(others)}"


def facts(one: SmokeComparison, most_changes: int) -> Iterator[tuple[str, str]]:
    repeats = {
        True: "; a seed run twice gave the same numbers",
        False: "; not repeatable",
        None: "",
    }
    yield "Seeds", f"{one.seeds} on each side{repeats[one.repeatable]}"
    for name, side in (("A", one.a), ("B", one.b)):
        yield f"Score {name}", _side(side, one.seeds)
    if one.difference and one.verdict != "identical":
        yield "B less A", str(one.difference)
    if one.parting:
        yield "Parting", _parting(one.parting, one.axis)
    packages = sorted(one.packages, key=lambda change: (change.name not in _FIRST, change.name))
    if packages or (one.a.score and one.b.score):
        yield "Packages", _changes(packages, most_changes) or "the same"
    yield from (("Measured", phrase) for phrase in in_brief(one.crosses, most_named=None))
    if one.settings:
        yield "Settings", _changes(one.settings, most_changes)
    if one.restored_by:
        switch = " ".join(f"{name}={value}" for name, value in one.restored_by.items())
        yield "Switch", f"run with {switch}, B began with A's numbers"


def _side(side: SideSummary, seeds: int) -> str:
    scored = sum(score is not None for score in side.scores)
    score = str(side.score) if side.score else "none"
    if side.score and (scored < seeds or side.copies):
        score += f", from {counted(scored - side.copies, 'run')}"
    if side.copies == seeds - 1 > 0:
        runs = f"it {'passed' if side.passed else 'failed'}, and the other seeds repeat it"
    else:
        counts = {"lost": side.lost, "gave no number": side.no_number, "identical": side.copies}
        runs = f"{side.passed} of {counted(seeds, 'run')} passed"
        runs += "".join(f", {count} {what}" for what, count in counts.items() if count)
    return f"{score}; {runs}, {side.seconds:.1f} s each"


def _parting(parting: Parting, axis: str) -> str:
    if parting.what == "return":
        where = f"the return after {counted(parting.at, 'update')}"
    elif axis == "step":
        where = f"the metric at step {parting.at:,}"
    else:
        where = f"{parting.what} number {parting.at + 1}"
    a, b = ("none" if value is None else f"{value:.7g}" for value in (parting.a, parting.b))
    return f"with seed {parting.seed}, {where} is {a} in A and {b} in B"


def _changes(changes: list[Changed], most: int) -> str:
    more = [f"and {len(changes) - most} more"] if len(changes) > most else []
    return ", ".join([*map(str, changes[:most]), *more])


def _curve_rows(one: SmokeComparison) -> Iterator[str]:
    a, b = dict(one.a.curve), dict(one.b.curve)
    if len(points := list(a or b)) < 2:
        return
    yield f"{one.axis:>9}   {'A':32}B"
    for place in sorted({(len(points) - 1) * row // (CURVE_ROWS - 1) for row in range(CURVE_ROWS)}):
        at = points[place]
        yield f"{at + (one.axis == 'reading'):>9,}   {a.get(at, '')!s:32}{b.get(at, '')}"
