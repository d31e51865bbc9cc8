"""A comparison of two sides as one self-contained HTML page. Its script draws the curves."""

from pathlib import Path

from rlharness.commands.compare import text as comparison_text
from rlharness.commands.compare.answer import Comparisons
from rlharness.reports import site
from rlharness.reports.templating import render_page

FILE = site.COMPARISON
SCRIPTS = ("curve.js", "comparison.js")
STYLES = ("details.css", "comparison.css")
_EVERY_CHANGE = 10**6


def render(found: Comparisons, folder: Path | None = None) -> str:
    """`folder` is where the page goes. It links to a report there, or in the folder above."""
    return render_page(
        FILE,
        SCRIPTS,
        STYLES,
        found,
        links=site.links(FILE, folder),
        found=found,
        conclusion=comparison_text.conclusion(found),
        facts=lambda one: comparison_text.facts(one, _EVERY_CHANGE),
    )
