"""What a cell shows once it is opened. The page reads a cell's line of JSON only then."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from msgspec.structs import asdict

from rlharness.model.results import CellResult
from rlharness.reports.cells import (
    UNEXPECTED,
    WORKING,
    Cell,
    cause,
    control_verdict,
    repeat_command,
    status_of,
)
from rlharness.reports.logs import find_log, read_excerpt
from rlharness.reports.text import duration, printable
from rlharness.reports.versions import installed

_Pin = tuple[str, str]


class PackageSets:
    def __init__(self) -> None:
        self._sets: dict[tuple[_Pin, ...], int] = {}

    def number_of(self, packages: dict[str, str]) -> int:
        return self._sets.setdefault(tuple(packages.items()), len(self._sets))

    def as_data(self) -> dict[str, object]:
        """Every name and version, and each set as their places in that list."""
        pins = sorted({pin for packages in self._sets for pin in packages})
        place = {pin: number for number, pin in enumerate(pins)}
        return {
            "pins": pins,
            "packageSets": [sorted(map(place.__getitem__, x)) for x in self._sets],
        }


LOG_BUDGET = 4_000_000  # characters for all the logs of a page; the others are only linked
_NOT_SHOWN = {"stack", "smoke", "platform", "device", "python", "fingerprint", "first_losses"}


def cell_evidence(cells: list[Cell], folder: Path, sets: PackageSets) -> Iterator[object]:
    excerpts = _excerpts(cells, folder)
    for cell in cells:
        yield {
            "deciding": cell.runs.index(cell.deciding),
            "env": cell.env_command,
            "runs": [_run(run, folder, sets, excerpts.get(run.log)) for run in cell.runs],
        }


def log_link(folder: Path, log: str | None) -> str | None:
    path = find_log(folder, log)
    return f"./{quote(path.relative_to(folder.resolve()).as_posix())}" if path else None


def _excerpts(cells: list[Cell], folder: Path) -> dict[str | None, str]:
    """By each run's `log`. What was unexpected has the first claim, and a pass the last."""
    runs = [run for cell in cells for run in cell.runs if run.log]
    runs.sort(key=lambda run: (status_of(run) not in UNEXPECTED, status_of(run) in WORKING))
    found, left = {}, LOG_BUDGET
    for run in runs:
        if left > 0 and (path := find_log(folder, run.log)):
            found[run.log] = printable(read_excerpt(path))
            left -= len(found[run.log])
    return found


def _run(run: CellResult, folder: Path, sets: PackageSets, excerpt: str | None) -> object:
    fields = asdict(run) | {
        "status": status_of(run).slug,
        "seed": str(run.seed),  # JavaScript would round a large one
        "detail": printable(cause(run)),
        "lesson": run.control and control_verdict(run),
        "traceback": run.traceback and printable(run.traceback),
        "repeat": repeat_command(run),
        "took": duration(run.seconds.total) if run.seconds.total else None,
        "packages": sets.number_of(installed(run)),
        "log": log_link(folder, run.log),
        "excerpt": excerpt,
    }
    return {k: value for k, value in fields.items() if value is not None and k not in _NOT_SHOWN}
