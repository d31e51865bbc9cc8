"""What the page's script filters and draws. A cell is named by its place in the list of cells."""

from pathlib import Path

from rlharness.reports import dry_runs
from rlharness.reports.cells import AGENTS, FRAMEWORKS, NOT_THE_CAUSE, PATCHED, Cell, Status, cause
from rlharness.reports.changes import Change
from rlharness.reports.checkpoints import PairTable, count_marks, mark_of
from rlharness.reports.coverage import Coverage
from rlharness.reports.grid import Table, build_tables, stack_packages
from rlharness.reports.newest import Answer
from rlharness.reports.numbers import Group
from rlharness.reports.page.evidence import PackageSets, log_link
from rlharness.reports.report import Report
from rlharness.reports.seeds import PassRate
from rlharness.reports.text import printable
from rlharness.reports.versions import ABOUT_EXTERNAL, NICKNAMES, installed

_Index = dict[tuple[str, str, str, str], int]


def overview(
    report: Report, cells: list[Cell], sets: PackageSets, folder: Path
) -> dict[str, object]:
    index = {cell.key: number for number, cell in enumerate(cells)}
    locked = {(x.stack, x.platform, x.device): installed(x) for x in report.planned if x.packages}
    seen = stack_packages(cells, locked)
    kinds = report.comparison.by_kind if report.comparison else {}
    return {
        "cells": [
            _cell(c, sets.number_of(c.packages if c.deciding.packages else seen[c.stack, c.target]))
            for c in cells
        ],
        "targets": list(map(_target, report.coverage)),
        "answers": [_answer(answer, index) for answer in report.answers],
        "tables": [_table(table, index) for table in build_tables(cells, locked)],
        "changes": {kind: [_change(x, index) for x in found] for kind, found in kinds.items()},
        "unexpected": [_unexpected(cell, index) for cell in report.unexpected],
        "warnings": [(x.stack, x.smoke, x.place, printable(text)) for x, text in report.warnings],
        "dryRuns": [(index[row.cell.key], row.columns) for row in report.dry_runs],
        "dryRunHeadings": dry_runs.HEADINGS,
        "rates": list(map(_rate, report.rates)),
        "numbers": [[_group(group, index) for group in one.groups] for one in report.numbers],
        "checkpoints": [_pair_table(table, folder) for table in report.pair_tables],
        "pairMarks": {mark.slug: mark._asdict() for mark in count_marks(report.pair_tables)},
        "statuses": {s.slug: {"symbol": s.symbol, "label": s.label} for s in Status},
        "nicknames": NICKNAMES,
        "patched": PATCHED,
        "aboutExternal": ABOUT_EXTERNAL,
        "notTheCause": NOT_THE_CAUSE,
        **sets.as_data(),
    }


def _cell(cell: Cell, packages: int) -> object:
    marks = {
        "agent": cell.agent,
        "tally": cell.tally,
        "label": cell.dry_run_label,
        "patched": cell.patched,
        "external": cell.external,
        "long": cell.is_long,
        "card": cell.card,
        "rule": cell.status is Status.KNOWN_BAD and cell.deciding.rule,
    }
    names = [AGENTS.get(cell.agent or ""), FRAMEWORKS.get(cell.framework), cell.deciding.task]
    return {
        "stack": cell.stack,
        "smoke": cell.smoke,
        "place": cell.place,
        "status": cell.status.slug,
        "packages": packages,
        "names": [name for name in names if name],  # of its smoke, for the search field
        **{name: value for name, value in marks.items() if value},
    }


def _target(one: Coverage) -> object:
    return {
        "place": one.place,
        "fullName": f"{one.platform} {one.device}",
        "title": one.title,
        "ran": one.ran,
        "hasRuns": one.has_runs,
        "locked": len(one.locked),
        "outside": sum(cell.was_run for cell in one.outside),
        "cells": len(one.cells),
        "dryRuns": sum(bool(cell.dry_run_label) for cell in one.cells),
        "untried": one.untried_locks,
        "command": one.command,
    }


def _answer(answer: Answer, index: _Index) -> object:
    return {
        "title": answer.title,
        "framework": answer.framework_title,
        "main": answer.main,
        "cells": [index[cell.key] for cell in answer.cells],
        "candidates": [(index[c.key], [*answer.versions_of(c).items()]) for c in answer.candidates],
        "whyNone": [(place, x.why_none) for place, x in answer.by_place.items() if not x.best],
    }


def _table(table: Table, index: _Index) -> object:
    about = {s: c.deciding.description for row in table.rows for s, c in row.cells.items()}
    column = {smoke: number for number, smoke in enumerate(table.smokes)}
    return {
        "title": table.title,
        "columns": list(zip(table.headings, map(about.get, table.smokes), strict=True)),
        "rows": [
            {
                "versions": list(row.versions.items()),
                "cells": [(column[smoke], index[cell.key]) for smoke, cell in row.cells.items()],
            }
            for row in table.rows
        ],
    }


def _change(change: Change, index: _Index) -> object:
    return {
        "cell": index[change.cell.key] if change.cell else None,
        "name": change.name,
        "about": change.about,
        "what": printable(change.what),
        "packages": change.packages,
        "moved": bool(change.moves),
    }


def _unexpected(cell: Cell, index: _Index) -> object:
    fix = next((finding.fix for finding in cell.deciding.findings if finding.explains), [])
    return {"cell": index[cell.key], "cause": printable(cause(cell.deciding)), "fix": fix}


def _group(group: Group, index: _Index) -> object:
    return {
        "twins": [[index[cell.key] for cell in twins] for twins in group.twins],
        "seed": str(group.seed),
        "end": group.end,
        "parting": group.parting and printable(f"{group.parting}"),
        "note": group.note,
        "command": group.parting and group.parting.command,
    }


def _pair_table(table: PairTable, folder: Path) -> object:
    def square(saver: str, loader: str) -> object:
        pair, note = table.pairs.get((saver, loader)), table.note_of.get((saver, loader))
        return mark_of(pair).slug, note and note.number, pair and log_link(folder, pair.log)

    return {
        "title": table.title,
        "smoke": table.smoke,
        "place": table.place,
        "stacks": table.stacks,
        "pairs": [[square(saver, loader) for loader in table.stacks] for saver in table.stacks],
        "notes": [(note.number, printable(note.text), note.command) for note in table.notes],
        "untried": table.untried,
    }


def _rate(rate: PassRate) -> object:
    return {
        "key": (rate.stack, rate.smoke, rate.place),
        "count": rate.count,
        "share": rate.passed / rate.total if rate.total else None,
        "interval": rate.interval,
        "range": rate.range,
        "controls": rate.control_count,
        "hasControls": bool(rate.controls),
        "alarming": rate.controls_passed > 0,
        "failing": rate.failing,
        "date": rate.finished[:10],
    }
