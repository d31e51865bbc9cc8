"""GitHub-flavoured Markdown, for a README or a job summary."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, islice

from rlharness.model.results import CellResult
from rlharness.reports import checkpoints, dry_runs, seeds
from rlharness.reports.cells import (
    NOT_THE_CAUSE,
    PATCHED,
    Cell,
    Status,
    cause,
    control_verdict,
    count_statuses,
    repeat_command,
    run_name,
    status_of,
)
from rlharness.reports.changes import Comparison
from rlharness.reports.coverage import Coverage
from rlharness.reports.grid import Row, Table, version_columns
from rlharness.reports.long_runs import ABOUT_LONG_RUNS, returns, sparklines
from rlharness.reports.newest import Answer
from rlharness.reports.numbers import EXPLANATION
from rlharness.reports.report import Report
from rlharness.reports.text import duration, natural, one_line, printable
from rlharness.reports.versions import ABOUT_EXTERNAL, headline

# GitHub drops a job summary of more than 1 MiB, so long lists and texts are cut.
MOST_ITEMS = 50
MOST_TRACEBACK = 3000
MOST_LINE = 1000
TABLE_ROOM = 200_000  # characters for the changes, and again for the groups of equal numbers

# An underscore inside a word is never emphasis; a colon starts a link or an emoji only if glued on.
_MARKUP = re.compile(r"[\\`*\[\]<>&|~#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.", re.I)


def render(report: Report) -> str:
    blocks = ["# Compatibility report"]
    if report.incomplete:
        blocks.append(f"> **{report.incomplete}**")
    blocks.append(report.summary + (f" Finished {report.finished}." if report.finished else ""))
    blocks += [f"> **Warning:** {escaped(report.other_locks)}"] if report.other_locks else []
    blocks += [escaped(report.not_run)] if report.not_run else []
    for cell, warning in report.warnings[:MOST_ITEMS]:
        blocks.append(f"> **Warning:** {escaped(cell.name)}, {escaped(warning)}")
    sections = {
        "Changes": list(_changes(report.comparison)) if report.comparison else [],
        "Unexpected": list(_unexpected(report.unexpected)),
        "Newest stack that works": [answer_table(report.answers)] if report.answers else [],
        "Where it ran": [_coverage(report.coverage)] if report.coverage else [],
        "Outside any lock": list(_outside([cell for cell in report.cells if cell.external])),
        "Grid": list(_grid(report)) if report.cells else [],
        "Dry runs": list(_dry_runs(report.dry_runs)),
        "Long trainings": list(_long([cell for cell in report.cells if cell.is_long])),
        "Pass rates": list(_rates(report.rates)) if report.rates else [],
        "Same numbers": list(_numbers(report)) if report.numbers else [],
        "Checkpoints": list(_checkpoints(report.pair_tables)) if report.pair_tables else [],
        "Versions": [_versions(report.tables)] if report.cells else [],
        "Known bad": _grouped(report.cells, Status.KNOWN_BAD),
        "Not run": [*_grouped(report.cells, Status.NOT_RUN), *_absent(report.absent)],
    }
    for title, section in sections.items():
        blocks += [f"## {title}", *section] if section else []
    return "\n\n".join(blocks) + "\n"


def answer_table(answers: list[Answer]) -> str:
    def row(answer: Answer, where: str = "") -> list[str]:
        names = [escaped(answer.title), escaped(answer.framework_title)]
        if answer.best is None:
            known_bad = (f"{x.smoke} on {x.stack} ({x.deciding.rule})" for x in answer.known_bad)
            links = "".join(f"; see [{escaped(name)}](#known-bad)" for name in islice(known_bad, 3))
            return [*names, escaped(where + answer.why_none) + links, "", ""]
        result = f"{answer.best.mark} on {escaped(', '.join(answer.targets))}"
        result += ", patched" * answer.best.patched
        if answer.best.smoke != answer.main:
            result += f", as {escaped(answer.best.smoke)}"
        if answer.exceptions:
            others = (f"{c.smoke} ({c.target})" for c in answer.exceptions)
            result += f"; not {escaped(', '.join(others))}"
        return [*names, result, escaped(answer.versions), _table_code(answer.command)]

    rows = []
    for answer in answers:
        rows += [row(answer), *(row(x, f"on {x.cells[0].target}, ") for x in answer.elsewhere)]
    return markdown_table(["Agent", "Framework", "Result", "Versions", "Get it"], rows)


def _coverage(targets: list[Coverage]) -> str:
    rows = ([escaped(one.title), one.extent, _list(one.untried_locks)] for one in targets)
    return markdown_table(["Target", "Cells", "Locks that were never tried"], rows)


def _outside(cells: list[Cell]) -> Iterator[str]:
    if not cells:
        return
    yield ABOUT_EXTERNAL
    rows = (
        [
            escaped(cell.name),
            cell.mark,
            escaped(cell.card),
            _list([f"{name} {version}" for name, version in headline(cell.packages).items()]),
            _list(list(dict.fromkeys(map(control_verdict, cell.controls)))),
        ]
        for cell in cells[:MOST_ITEMS]
    )
    yield markdown_table(["Cell", "Result", "GPU", "Versions", "Controls"], rows)
    yield from _more(cells)


def _dry_runs(rows: list[dry_runs.DryRunRow]) -> Iterator[str]:
    if rows:
        yield dry_runs.EXPLANATION
        lines = [[escaped(row.cell.name), *map(escaped, row.columns)] for row in rows]
        yield from _long_table(dry_runs.HEADINGS, lines)


def _absent(cells: list[Cell]) -> Iterator[str]:
    smokes = defaultdict(list)
    for cell in sorted(cells, key=lambda cell: cell.target_order):
        smokes[cell.target, cell.stack].append(cell.smoke)
    if smokes:
        yield "The matrix plans these cells, and the results hold no run of them."
        rows = (
            [escaped(target), _table_code(stack), _list(names)]
            for (target, stack), names in list(smokes.items())[:MOST_ITEMS]
        )
        yield markdown_table(["Target", "Stack", "Smokes"], rows)
        yield from _more(list(smokes))


def _long(cells: list[Cell]) -> Iterator[str]:
    if cells:
        yield ABOUT_LONG_RUNS
    for cell in cells[:MOST_ITEMS]:
        task = cell.deciding.task
        yield f"### {_name(cell)}" + (f", {escaped(task)}" if task else "")
        rows = [
            [
                escaped(run_name(run)),
                escaped(control_verdict(run) if run.control else _verdict(run)),
                line,
                returns(run),
                duration(run.seconds.total) if run.seconds.total else "",
            ]
            for run, line in zip(cell.runs, sparklines(cell.runs), strict=True)
        ]
        rows = rows[:MOST_ITEMS] + [["control", "not run", "", "", ""]] * (not cell.controls)
        yield markdown_table(["Run", "Result", "Curve", "Return", "Time"], rows)
    yield from _more(cells)


def _verdict(run: CellResult) -> str:
    return ": ".join(filter(None, (status_of(run).label, cause(run))))


def _rates(rates: list[seeds.PassRate]) -> Iterator[str]:
    yield seeds.EXPLANATION
    rows = (
        [escaped(x.name), x.count, x.range, x.control_count, escaped(x.failing), x.finished[:10]]
        for x in rates[:MOST_ITEMS]
    )
    headings = ["Cell", "Passed", "95% interval", "Controls that passed", "Failing seeds", "Date"]
    yield markdown_table(headings, rows)
    yield from _more(rates)


def _changes(comparison: Comparison) -> Iterator[str]:
    yield f"{comparison.dates} {comparison.summary}"
    kinds = comparison.by_kind
    for kind, changes in kinds.items():
        yield f"### {kind}"
        rows = [[escaped(x.name), escaped(x.what), _list(x.packages)] for x in changes]
        yield from _long_table(["What", "Change", "Packages"], rows, TABLE_ROOM // len(kinds))


def _unexpected(cells: list[Cell]) -> Iterator[str]:
    for cell in cells[:MOST_ITEMS]:
        run = cell.deciding
        yield f"### {cell.mark}: {_name(cell)}"
        if why := cause(run):
            yield f"Cause: {escaped(why)}"
        for finding in run.findings[:3]:
            aside = "" if finding.explains else f" ({NOT_THE_CAUSE})"
            parts = [f"- **{escaped(finding.rule or finding.kind)}**{aside}:"]
            parts.append(escaped(finding.explanation))
            parts += [f"Fix: {' or '.join(map(_code, finding.fix))}."] if finding.fix else []
            parts += [f"Source: {_code(finding.source)}"] if finding.source else []
            yield " ".join(parts)
        if run.traceback:
            yield _fenced(run.traceback[-MOST_TRACEBACK:])
        yield f"Repeat: {_code(repeat_command(run))}"
    yield from _more(cells)


def _grid(report: Report) -> Iterator[str]:
    for table in report.tables:
        yield f"### {escaped(table.title)} on {escaped(table.target)}"
        rows = (
            [_stack(row), *(row.cells[s].mark if s in row.cells else "" for s in table.smokes)]
            for row in table.rows
        )
        yield markdown_table(["Stack", *map(escaped, table.headings)], rows)
    legend = [f"{s.symbol} {s.label}: {s.meaning}." for s in count_statuses(report.cells)]
    if any(cell.patched for cell in report.cells):
        legend.append(f"{PATCHED} ran with patched packages.")
    if any(cell.dry_run_label for cell in report.cells):
        legend.append(f"{Status.NOT_RUN.symbol} dry run: not run, but checked without a GPU.")
    if any(cell.tally for cell in report.cells):
        legend.append("2/3: two of three seeds ended so.")
    yield " ".join([*legend, "Blank: no result."])


def _numbers(report: Report) -> Iterator[str]:
    yield EXPLANATION
    rows = [
        [
            escaped(f"{one.smoke} ({one.target}, seed {one.seed})"),
            escaped(group.stacks),
            group.end,
            escaped(f"{group.parting}. {group.note}") if group.parting else "",
            _table_code(group.parting.command) if group.parting else "",
        ]
        for one in report.numbers
        for group in one.groups
    ]
    yield from _long_table(["Smoke", "Stacks", "Ends at", "Where it parts", "Compare"], rows)


def _checkpoints(tables: list[checkpoints.PairTable]) -> Iterator[str]:
    marks = checkpoints.count_marks(tables)
    yield " ".join([checkpoints.EXPLANATION, *(f"{mark}: {mark.meaning}." for mark in marks)])
    for table in tables:
        yield f"### {escaped(table.title)}"
        rows = ([_table_code(a), *(table.mark(a, b) for b in table.stacks)] for a in table.stacks)
        yield markdown_table(["Saved in ↓, loaded in →", *map(_table_code, table.stacks)], rows)
        if notes := table.notes[:MOST_ITEMS]:
            yield "\n".join(f"- ({note.number}) {escaped(note.text)}" for note in notes)
        yield from _more(table.notes)
        if table.untried:
            yield f"Not run, though the smoke works there: {_list(table.untried)}."


def _versions(tables: list[Table]) -> str:
    """A stack's targets share a line unless their versions differ."""
    targets: dict[tuple[str, tuple[str, ...]], set[str]] = defaultdict(set)
    columns = version_columns([row for table in tables for row in table.rows])
    # Each table shows only the packages that tell its own stacks apart.
    versions_of: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for table in tables:
        for row in table.rows:
            versions_of[_stack(row), table.target] |= row.versions
    for (stack, target), found in versions_of.items():
        targets[stack, tuple(found.get(column, "") for column in columns)].add(target)
    rows = (
        [stack, escaped(", ".join(sorted(targets[stack, versions]))), *map(escaped, versions)]
        for stack, versions in sorted(targets, key=lambda key: natural(key[0]))
    )
    return markdown_table(["Stack", "Device", *map(escaped, columns)], rows)


def _grouped(cells: list[Cell], status: Status) -> list[str]:
    """One line for each rule or cause, however many cells share it."""
    groups = defaultdict(list)
    for cell in cells:
        if cell.status is status and not cell.dry_run_label:
            groups[cell.deciding.rule or cause(cell.deciding)].append(cell)
    rows = []
    for why, group in list(groups.items())[:MOST_ITEMS]:
        fixes = (f.fix for f in group[0].deciding.findings if f.rule == why)
        fix = " or ".join(map(_table_code, next(fixes, [])))
        rows.append(
            [escaped(why) + (f". Fix: {fix}" if fix else ""), _list([c.name for c in group])]
        )
    return [markdown_table(["Cause", "Cells"], rows), *_more(list(groups))] if rows else []


def _stack(row: Row) -> str:
    return _table_code(row.stack) + " (not a lock)" * row.external


def _name(cell: Cell) -> str:
    return f"{_code(cell.smoke)} on {_code(cell.stack)} ({escaped(cell.target)})"


def _list(items: Sequence[str]) -> str:
    more = [f"and {len(items) - MOST_ITEMS:,} more"] if len(items) > MOST_ITEMS else []
    return ", ".join([*map(escaped, items[:MOST_ITEMS]), *more])


def _more(items: Sequence[object], shown: int = MOST_ITEMS) -> list[str]:
    hidden = len(items) - shown
    return [f"And {hidden:,} more, in index.html."] if hidden > 0 else []


def _long_table(headings: list[str], rows: list[list[str]], room: int = TABLE_ROOM) -> list[str]:
    fitting = bisect_right(list(accumulate(len("".join(row)) for row in rows)), room)
    return [markdown_table(headings, rows[:fitting]), *_more(rows, fitting)]


def markdown_table(headings: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *rows))


def escaped(text: str) -> str:
    line = one_line(text)
    return _MARKUP.sub(r"\\\g<0>", line if len(line) <= MOST_LINE else f"{line[:MOST_LINE]}…")


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    line = printable(text).replace("\n", " ") or " "
    ticks, gap = _ticks(line, 1), " " * ("`" in line)
    return f"{ticks}{gap}{line}{gap}{ticks}"


def _table_code(text: str) -> str:
    return _code(text).replace("|", r"\|")


def _fenced(text: str) -> str:
    text = printable(text).rstrip()
    return f"{_ticks(text, 3)}text\n{text}\n{_ticks(text, 3)}"
