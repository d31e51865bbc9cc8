"""JUnit XML: a suite for each stack and target, and a case for each run and seed table."""

from collections import defaultdict
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from rlharness.model.results import CellResult, SeedTable
from rlharness.reports.cells import (
    NOT_THE_CAUSE,
    WORKING,
    Cell,
    cause,
    is_unwanted,
    place_name,
    repeat_command,
    status_of,
)
from rlharness.reports.changes import Change
from rlharness.reports.report import Report
from rlharness.reports.text import counted, printable


def render(report: Report) -> str:
    root = Element("testsuites", name="rlharness")
    changes = _by_cell(report.comparison.changes if report.comparison else [])
    suites: dict[str, list[Cell]] = defaultdict(list)
    for cell in report.cells:
        suites[f"{cell.stack} ({cell.target})"].append(cell)
    for name, cells in suites.items():
        suite = _add(root, "testsuite", name=name)
        for cell in cells:
            for run in cell.runs:
                _add_case(suite, run, changes[cell.key] if run is cell.deciding else [])
    if report.seed_tables:
        suite = _add(root, "testsuite", name="seed tables")
        for table in report.seed_tables:
            _add_table(suite, table)
    if report.missing:
        suite = _add(root, "testsuite", name="shards")
        for shard in report.missing:
            name = f"shard {shard.index}/{shard.count}"
            case = _add(suite, "testcase", classname="shards", name=name, time="0")
            _add(case, "error", type="missing-shard", message=f"{name} is missing")
    for element in (root, *root):
        _count(element)
    del root.attrib["skipped"]  # the schema, Jenkins's junit-10.xsd, allows it only on a suite
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _by_cell(changes: list[Change]) -> dict[tuple[str, str, str, str], list[Change]]:
    found = defaultdict(list)
    for change in changes:
        if change.cell:
            found[change.cell.key].append(change)
    return found


def _add_case(suite: Element, run: CellResult, changes: list[Change]) -> None:
    control = f", {run.control} control" if run.control else ""
    case = _add(
        suite,
        "testcase",
        classname=suite.attrib["name"],
        name=f"{run.smoke} [seed {run.seed}{control}]",
        time=f"{run.seconds.total:.3f}",
    )
    status = status_of(run)
    message = ": ".join(filter(None, (status.label, run.rule, cause(run))))
    text = "\n".join(_story(run, changes))
    if is_unwanted(run, is_control=bool(run.control)):
        _add(case, "failure", text, type=run.reason or status.slug, message=message)
        return
    if run.reason == "interrupted":  # as a skip, it would leave a run that was killed green
        _add(case, "error", type=run.reason, message=message)
    elif status not in WORKING:
        _add(case, "skipped", type=status.slug, message=message)
    _add(case, "system-out", text)


def _add_table(suite: Element, table: SeedTable) -> None:
    where = f"{table.stack} ({place_name(table.platform, table.device)})"
    case = _add(suite, "testcase", classname=where, name=f"{table.smoke} [seed table]", time="0")
    unwanted = [
        f"{noun} {run.seed}: {run.reason or run.outcome}"
        for noun, runs in (("seed", table.seeds), ("control", table.controls))
        for run in runs
        if is_unwanted(run, is_control=noun == "control")
    ]
    if unwanted:
        message = f"{counted(len(unwanted), 'run')} did not do as expected"
        _add(case, "failure", "\n".join(unwanted), type="seed-table", message=message)
    elif not any(run.outcome == "pass" for run in table.seeds):
        _add(case, "skipped", type="not-run", message="no seed was run")


def _story(run: CellResult, changes: list[Change]) -> list[str]:
    lines = [status_of(run).label]
    lines += [f"Patched: {patch.file}: {patch.reason}" for patch in run.patches]
    for change in changes:
        lines += [f"{change.kind}: {change.what}", f"Packages: {', '.join(change.packages)}"]
    for finding in run.findings:
        aside = "" if finding.explains else f" ({NOT_THE_CAUSE})"
        lines.append(f"{finding.rule or finding.kind}{aside}: {finding.explanation}")
        lines += [f"Fix: {' or '.join(finding.fix)}"] if finding.fix else []
        lines += [f"Source: {finding.source}"] if finding.source else []
    lines += [run.traceback] if run.traceback else []
    return [*lines, f"Repeat: {repeat_command(run)}"]


def _add(parent: Element, tag: str, text: str = "", **attributes: str) -> Element:
    element = SubElement(parent, tag, {key: printable(value) for key, value in attributes.items()})
    element.text = printable(text) or None
    return element


def _count(element: Element) -> None:
    tags = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for attribute, tag in tags.items():
        element.set(attribute, str(sum(1 for _ in element.iter(tag))))
    seconds = sum(float(case.attrib["time"]) for case in element.iter("testcase"))
    element.set("time", f"{seconds:.3f}")
