"""The measured changes as a page with a time line for each subject, and as a table to cite."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from packaging.version import Version

from rlharness.knowledge.fingerprints.diff import companies
from rlharness.knowledge.fingerprints.history import History
from rlharness.knowledge.fingerprints.records import Step
from rlharness.knowledge.fingerprints.store import FingerprintStore
from rlharness.reports import site
from rlharness.reports.markdown import escaped, markdown_table
from rlharness.reports.templating import render_page
from rlharness.reports.text import natural, printable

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
            notes[step.version] = printable(since + what)
    return notes


def render_table(store: FingerprintStore) -> str:
    changes: list[list[object]] = []
    coverage, days = [], []
    for package, names in _groups(store):
        steps = _steps(store, names)
        for name in names:
            for before, step in pairwise(store.steps(name)):
                changes += _change_rows(package, step, is_exact=not before.error)
        versions = list(dict.fromkeys(step.version for step in steps))
        about = "; ".join(dict.fromkeys(store.entries[x].description or x for x in names))
        left = sum(step.skipped for step in steps)
        left += sum(bool(step.error) for name in names for step in store.steps(name))
        coverage.append([package, f"{versions[0]} to {versions[-1]}", len(versions), left, about])
        days += [step.date for step in steps]
    return "\n".join(
        [
            "# Releases that changed results without an error\n",
            f"Measured by rlharness on a CPU, last on {max(days, default='no day')}. Each release "
            "was compared with the one before it, and both were run twice before a change "
            "was recorded. Differences in rounding are left out. The size is the largest "
            "difference of one number. `rlharness atlas diff OLD NEW` gives the details.\n",
            _table(["Package", "Release", "Subjects", "What changed", "Size"], _once(changes)),
            "\n## What was measured\n",
            _table(["Package", "Releases", "Run", "Not run", "What is recorded"], coverage),
            "",
        ]
    )


def _change_rows(package: str, step: Step, *, is_exact: bool) -> Iterator[list[object]]:
    release = step.version if is_exact else f"after {step.previous}, by {step.version}"
    release += ", as other packages moved too" * bool(step.alongside)
    by_aspects = defaultdict(list)
    for subject, difference in step.changed.items():
        by_aspects[", ".join(difference.aspects)].append(subject)
    for aspects, subjects in by_aspects.items():
        size = max(step.changed[subject].size or 0 for subject in subjects)
        yield [package, release, ", ".join(subjects), aspects, f"{size:.2g}" if size else ""]
    if step.stopped:
        yield [package, release, ", ".join(step.stopped), "stops working", ""]


def _once(rows: list[list[object]]) -> list[list[object]]:
    """Two fingerprints of one package may see the same change."""
    unique = {repr(row): row for row in rows}.values()
    return sorted(unique, key=lambda row: (str(row[0]), natural(str(row[1]).split("by ")[-1])))


def _table(headings: list[str], rows: list[list[object]]) -> str:
    return markdown_table(headings, ([escaped(str(cell)) for cell in row] for row in rows))
