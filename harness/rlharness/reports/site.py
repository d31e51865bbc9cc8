"""The pages of one output folder, and the links between them."""

from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

REPORT, ATLAS, COMPARISON = "index.html", "atlas.html", "comparison.html"
CHANGES = "release-changes.html"
_TITLES = {
    REPORT: "Report",
    ATLAS: "Atlas",
    CHANGES: "What releases changed",
    COMPARISON: "Comparison",
}
_MOST_COMPARISONS = 6


class Link(NamedTuple):
    title: str
    address: str
    is_current: bool


def links(page: str, folder: Path | None) -> list[Link]:
    """From `page`, which is about to be written into `folder`, to each page that is there."""
    if folder is None:
        return [Link(_TITLES[page], page, is_current=True)]
    folder = folder.resolve()
    # `compare` writes into a folder of its own, by default inside the report's.
    is_below = page == COMPARISON and not _has_report(folder) and _has_report(folder.parent)
    root, current = folder.parent if is_below else folder, folder / page
    pages = [root / REPORT] if page != COMPARISON or _has_report(root) else []
    coming = {page, ATLAS} if page == CHANGES else {page}  # the atlas's page is written next
    pages += [root / x for x in (ATLAS, CHANGES) if x in coming or (root / x).is_file()]
    found = sorted([*root.glob(COMPARISON), *root.glob(f"*/{COMPARISON}")])[:_MOST_COMPARISONS]
    comparisons = sorted({*found, *[current] * (page == COMPARISON)})
    return [
        Link(
            _TITLES[path.name] + f": {path.parent.name}" * (len(comparisons) > 1 and is_one),
            ("../" if is_below else "./") + quote(bytes(path.relative_to(root))),
            path == current,
        )
        for paths, is_one in ((pages, False), (comparisons, True))
        for path in paths
    ]


def _has_report(folder: Path) -> bool:
    return (folder / REPORT).is_file() and (folder / "report.md").is_file()
