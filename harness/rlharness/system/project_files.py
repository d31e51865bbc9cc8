"""The files of a user's project, without those that tools write there."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from rlharness.system.cache import cache_folder
from rlharness.system.output import BOOKKEEPING, DEFAULT_OUT, RUNS_FILES

MOST_PROJECT_FILES = 5000
_OUR_PAGES = {"index.html", "atlas.html"}
_OUR_OUTPUT = {"results.json", "report.md", "junit.xml", *_OUR_PAGES}
_OUR_FOLDERS = {"logs": (".log", RUNS_FILES), "badges": (".svg",)}
_OUR_DRAFT = r"\..+\.[0-9a-f]{12}"
_OF_TOOLS = re.compile(
    r"__pycache__|.*\.egg-info|\.(git|hg|svn|jj|idea|vscode|nox|tox|eggs|direnv|pixi|hypothesis)"
    r"|\.(\w+_cache|ipynb_checkpoints|DS_Store|coverage(\..*)?|.+\.sw[a-p]|#.*|nfs\w+)"
    rf"|\.(inputs|saved|solve|revive|lock)|{re.escape(BOOKKEEPING)}|{_OUR_DRAFT}"
)


def files_under(
    places: Iterable[Path], project: Path, *, hidden: bool = False, most: int = MOST_PROJECT_FILES
) -> list[Path]:
    """Environments, and what rlharness and other tools keep there, are left out.

    With `hidden`, hidden files are listed too, and so is each link to a folder, beside its files.
    The search ends once it has found more than `most`.
    """
    ours = {project / "matrix.toml", project / DEFAULT_OUT}
    locks = project / "lockfiles"  # they are not listed beforehand: other cells write theirs
    pending, visited = list(places), {cache_folder()}
    files: list[Path] = []
    while pending and len(files) <= most:
        if (real := (place := pending.pop()).resolve()) in visited or not place.is_dir():
            continue
        visited.add(real)
        for path in _entries(place, is_top=place == project):
            is_lock = place == locks and path.suffix == ".toml"
            if path in ours or is_lock or (path.name.startswith(".") and not hidden):
                continue
            if is_folder := os.path.isdir(path):  # noqa: PTH112
                pending.append(path)
            if not is_folder or (hidden and path.is_symlink()):
                files.append(path)
    return files


def _entries(folder: Path, *, is_top: bool) -> list[Path]:
    try:
        names = {path.name for path in folder.iterdir()}
        if not is_top and names & {"pyvenv.cfg", "conda-meta"}:
            return []
        paths = [folder / name for name in sorted(names) if not _OF_TOOLS.fullmatch(name)]
        if BOOKKEEPING in names or ("results.json" in names and _has_our_results(folder)):
            return [theirs for path in paths for theirs in _users_part(path)]
    except OSError:
        return []
    return paths


def _has_our_results(folder: Path) -> bool:
    with (folder / "results.json").open("rb") as file:
        return bool(re.match(rb'\{"format":\d+,"shard":', file.read(40)))


def _users_part(path: Path) -> list[Path]:
    """Of an entry of an output folder, which may be the project's own folder."""
    if (suffixes := _OUR_FOLDERS.get(path.name)) and path.is_dir():
        return [x for x in _entries(path, is_top=False) if x.suffix not in suffixes]
    return [] if path.name in _OUR_OUTPUT else [path]
