"""The files of a user's project, without those that tools write there."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from rlharness.system.output import DEFAULT_OUT

MOST_PROJECT_FILES = 5000
_OUR_PAGES = {"index.html", "atlas.html"}
_OUR_OUTPUT = {"results.json", "report.md", "junit.xml", "badges", "logs", *_OUR_PAGES}
_NOT_SOURCE = re.compile(r"\..*|__pycache__|.*\.egg-info")


def files_under(places: Iterable[Path], project: Path) -> list[Path]:
    """Hidden files, environments and what rlharness itself writes are left out.

    The search ends once it has found more than MOST_PROJECT_FILES.
    """
    ours = {project / "matrix.toml", project / DEFAULT_OUT, *project.glob("lockfiles/*.toml")}
    pending, visited = list(places), set()
    files: list[Path] = []
    while pending and len(files) <= MOST_PROJECT_FILES:
        if (real := (place := pending.pop()).resolve()) in visited or not place.is_dir():
            continue
        visited.add(real)
        for path in _entries(place, is_top=place == project):
            if path not in ours:
                (pending if os.path.isdir(path) else files).append(path)  # noqa: PTH112
    return files


def _entries(folder: Path, *, is_top: bool) -> list[Path]:
    try:
        names = {path.name for path in folder.iterdir()}
        if not is_top and names & {"pyvenv.cfg", "conda-meta"}:
            return []
        if "results.json" in names:
            with (folder / "results.json").open("rb") as file:
                is_ours = re.match(rb'\{"format":\d+,"shard":', file.read(40))
            names -= _OUR_OUTPUT if is_ours else set()
    except OSError:
        return []
    return [folder / name for name in sorted(names) if not _NOT_SOURCE.fullmatch(name)]
