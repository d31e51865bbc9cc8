"""The measured changes as a page with a time line for each subject, and as a table to cite."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from packaging.version import Version

from rlharness.knowledge.fingerprints.diff import companies
from rlharness.knowledge.fingerprints.history import History
from rlharness.knowledge.fingerprints.records import Fingerprint, Step
from rlharness.knowledge.fingerprints.store import FingerprintStore
from rlharness.reports import site
from rlharness.reports.markdown import escaped, markdown_table
from rlharness.reports.templating import render_page
from rlharness.reports.text import printable

PAGE, TABLE = site.CHANGES, "release-changes.md"
SCRIPTS, STYLES = ("timelines.js",), ("timelines.css",)
_FAILS = "fails"
# A chain of comparisons, and a behaviour within it. Only cells of one chain can be compared.
Cell = tuple[int, int] | str | None


def render_timelines(store: FingerprintStore, folder: Path | None = None) -> str:
    """`folder` is where the page goes. It links to the other pages there."""
    data = [_section(store, package, names) for package, names in _groups(store)]
    measured = sum(len(section["versions"]) for section in data)
    links = site.links(PAGE, folder)
    return render_page("timelines.html", SCRIPTS, STYLES, data, links=links, measured=measured)


def _groups(store: FingerprintStore) -> Iterator[tuple[str, list[str]]]:
    for package in dict.fromkeys(entry.package for entry in store.entries.values()):
        for names in companies(store, package, {}):
            if any(step.previous for step in _steps(store, names)):
                yield package, names


def _steps(store: FingerprintStore, names: Sequence[str]) -> list[Step]:
    steps = (step for name in names for step in store.steps(name) if not step.error)
    return sorted(steps, key=lambda step: Version(step.version))


def _section(store: FingerprintStore, package: str, names: Sequence[str]) -> dict[str, Any]:
    versions = sorted({Version(step.version) for step in _steps(store, names)})
    rows = [
        {
            "subject": printable(subject),
            "cells": _cells(subject, history, versions),
            "notes": _notes(subject, history),
        }
        for subject, history in store.histories(names).items()
    ]
    about = "; ".join(dict.fromkeys(store.entries[name].description or name for name in names))
    return {
        "package": package,
        "about": printable(about),
        "versions": list(map(str, versions)),
        "rows": rows,
    }


def _cells(subject: str, history: History, versions: Sequence[Version]) -> list[Cell]:
    cells: dict[Version, tuple[int, int]] = {}
    named: dict[tuple[int, str], int] = {}  # a behaviour that comes back gets its old number
    for link in history.links:
        chain, behaviour = cells.setdefault(link.low, (len(cells), 0))
        if link.kind == "changed":
            difference = link.step.changed[subject]
            named[chain, difference.before] = behaviour
            behaviour = named.get((chain, difference.after), len(cells))
        if link.kind != "stopped":
            cells.setdefault(link.high, (chain, behaviour))
    stops = {version: history.failure_at(version) for version in versions}
    return [
        cells.get(x) or (_FAILS if (stop := stops[x]) and stop.high <= x else None)
        for x in versions
    ]


def _notes(subject: str, history: History) -> dict[str, str]:
    """What happened, by the first release in which it was seen."""
    notes = {}
    for link in history.links:
        step = link.step
        if link.kind in ("changed", "stopped"):
            since = "" if link.is_exact else f"(or a release after {step.previous}) "
            what = step.stopped.get(subject) or step.changed[subject].detail
            moved = " (as other packages moved too)" * bool(step.alongside)
            notes[step.version] = printable(since + what + moved)
    return notes


def render_table(store: FingerprintStore) -> str:
    changes: dict[_Row, dict[str, float]] = defaultdict(dict)  # two fingerprints may share a row
    coverage, days = [], []
    for package, names in _groups(store):
        steps = _steps(store, names)
        for name in names:
            for before, step in pairwise(store.steps(name)):
                for row, subject, size in _entries(store.entries[name], before, step):
                    changes[row][subject] = max(size, changes[row].get(subject, 0))
            ran = [step.version for step in _steps(store, [name])]
            left = sum(step.skipped + bool(step.error) for step in store.steps(name))
            about = store.entries[name].description or name
            coverage += [[package, f"{ran[0]} to {ran[-1]}", len(ran), left, about]] if ran else []
        days += [step.date for step in steps]
    rows: list[list[object]] = [
        [row.package, row.when, ", ".join(sorted(sizes)), row.what, _shown(max(sizes.values()))]
        for row, sizes in sorted(changes.items())
    ]
    return "\n".join(
        [
            "# Releases that changed results without an error\n",
            f"Measured by rlharness on a CPU, last on {max(days, default='no day')}. Each release "
            "was compared with the one before it, and both were run twice before a change "
            "was recorded. Differences in rounding are left out. The size is the largest "
            "difference of one number. `rlharness atlas diff OLD NEW` gives the details.\n",
            _table(["Package", "Release", "Subjects", "What changed", "Size"], rows),
            "\n## What was measured\n",
            _table(["Package", "Releases", "Run", "Not run", "What is recorded"], coverage),
            "",
        ]
    )


class _Row(NamedTuple):
    package: str
    release: Version
    when: str
    what: str


def _entries(entry: Fingerprint, before: Step, step: Step) -> Iterator[tuple[_Row, str, float]]:
    """Each subject that changed, with its row and the size."""
    when = f"after {step.previous}, by {step.version}" if before.error else step.version
    if moved := [name for name in entry.in_step if name in step.alongside]:
        when += ", with " + ", ".join(f"{name} {step.alongside[name]}" for name in moved)
    elif step.alongside:
        when += ", as other packages moved too"
    row = partial(_Row, entry.package, Version(step.version), when)
    for subject, difference in step.changed.items():
        yield row(", ".join(difference.aspects)), subject, difference.size or 0
    company = f" with {entry.used_with[0]}" if entry.used_with else ""
    yield from ((row(f"stops working{company}"), subject, 0) for subject in step.stopped)


def _shown(size: float) -> str:
    return f"{size:.2g}" if size else ""


def _table(headings: list[str], rows: list[list[object]]) -> str:
    return markdown_table(headings, ([escaped(str(cell)) for cell in row] for row in rows))
