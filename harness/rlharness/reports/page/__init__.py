"""One self-contained HTML page. Its script draws only what is in view, from JSON."""

from functools import partial
from pathlib import Path

from markupsafe import Markup

from rlharness.reports import checkpoints, dry_runs, long_runs, numbers, seeds, site
from rlharness.reports.cells import AGENTS, PATCHED, count_statuses, listed_order
from rlharness.reports.page.evidence import PackageSets, cell_evidence
from rlharness.reports.page.overview import overview
from rlharness.reports.report import Report
from rlharness.reports.templating import as_json, render_page
from rlharness.reports.text import counted

SCRIPTS = (
    *("curve.js", "versions.js", "query.js", "cells.js", "details.js"),
    *("answers.js", "grid.js", "lists.js", "checkpoints.js"),
    *("filters.js", "age.js", "page.js"),
)
STYLES = ("page.css", "details.css", "narrow.css")


def render(report: Report, folder: Path) -> str:
    """`folder` is where the page goes, and where the results' `log` paths start from."""
    cells, sets = report.cells + report.absent, PackageSets()
    agents = sorted({c.agent for c in cells if c.agent}, key=partial(listed_order, AGENTS))
    evidence = Markup("\n").join(map(as_json, cell_evidence(cells, folder, sets)))
    return render_page(
        "page.html",
        SCRIPTS,
        STYLES,
        overview(report, cells, sets, folder),
        evidence=evidence,
        links=site.links(site.REPORT, folder),
        report=report,
        agents={agent: AGENTS.get(agent, agent) for agent in agents},
        statuses=count_statuses(cells),
        example=_example(report),
        about={
            "long": long_runs.ABOUT_LONG_RUNS,
            "dry": dry_runs.EXPLANATION,
            "rates": seeds.EXPLANATION,
            "numbers": numbers.EXPLANATION,
            "checkpoints": checkpoints.EXPLANATION,
        },
        PATCHED=PATCHED,
        count_statuses=count_statuses,
        counted=counted,
    )


def _example(report: Report) -> str:
    """Something to type into the filter that finds a cell of this very report."""
    answer = next((answer for answer in report.answers if answer.best), None)
    packages = answer.best.packages if answer and answer.best else {}
    names = [*(answer.order.leading[:1] if answer else []), "python"]
    series = (f"{x} {'.'.join(packages[x].split('.')[:2])}" for x in names if x in packages)
    return ", ".join(series) or "python>=3"
