"""A digest of all that a cell's result depends on, to tell which cells a change touches."""

import hashlib
import os
import re
from pathlib import Path

import msgspec

from rlharness.cells.plan import Cell
from rlharness.cells.staging import source_files
from rlharness.files import MIB
from rlharness.matrix.model import Stack
from rlharness.stacks.locks import stored_lock

MOST_PROJECT_FILES = 5000
_NOT_THE_PROJECT = {"__pycache__", "lockfiles", "reports", "matrix.toml"}
_IMPORT = re.compile(r"^[ \t]*(?:from (\.*)([\w.]*) )?import (\([^)]*\)|.*)", re.MULTILINE)


def fingerprint(cell: Cell) -> str | None:
    """None where it cannot be told, so that the cell always counts as touched."""
    if not isinstance(cell.stack, Stack) or not (lock := stored_lock(cell.stack, cell.device)):
        return None
    if cell.smoke.module:
        files = _module_files(cell.smoke.module, source_files(cell.smoke, cell.matrix.folder))
    else:
        files = project_files(cell.matrix.folder)
    if len(files) > MOST_PROJECT_FILES:
        return None
    contents = {name: file_digest(path) for name, path in files.items()}
    recipe = [lock.content_digest, cell.smoke, cell.expect, contents]
    return hashlib.sha256(msgspec.json.encode(recipe, order="sorted")).hexdigest()[:16]


def file_digest(path: Path) -> str:
    try:
        if (status := path.stat()).st_size > MIB or not path.is_file():
            return f"{status.st_size} {status.st_mtime_ns}"
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError:
        return "unreadable"


def _module_files(module: str, staged: dict[str, Path]) -> dict[str, Path]:
    """The module, the staged modules that it imports, and the data files beside any of them."""
    found: dict[str, Path] = {}
    pending = [module, f"{module}.__main__"]
    while pending:
        parts = pending.pop().split(".")
        stems = ["/".join(parts[:length]) for length in range(1, len(parts) + 1)]
        for name in [f"{stem}{ending}" for stem in stems for ending in (".py", "/__init__.py")]:
            if name in staged and name not in found:
                found[name] = staged[name]
                pending += _imports(staged[name].read_text(errors="replace"), name.split("/")[:-1])
    folders = {path.parent for path in found.values()}
    return found | {n: p for n, p in staged.items() if p.parent in folders and p.suffix != ".py"}


def _imports(source: str, package: list[str]) -> list[str]:
    # By pattern, since a smoke may be written for a newer Python than the harness runs on.
    modules = []
    for dots, base, imported in _IMPORT.findall(source):
        start = [*package[: len(package) + 1 - len(dots)], base] if dots else [base]
        modules += [".".join(filter(None, [*start, n])) for n in re.findall(r"[\w.]+|\*", imported)]
    return modules


def project_files(folder: Path) -> dict[str, Path]:
    """A command may read any file of its project: all but the hidden ones and environments."""
    files: dict[str, Path] = {}
    for place, folders, names in os.walk(folder):
        if place != str(folder) and {"pyvenv.cfg", "conda-meta", "results.json"} & {
            *folders,
            *names,
        }:
            folders.clear()
            continue
        folders[:] = [name for name in folders if _counts(name)]
        for path in (Path(place, name) for name in names if _counts(name)):
            files[ascii(path.relative_to(folder).as_posix())] = path
        if len(files) > MOST_PROJECT_FILES:
            break
    return files


def _counts(name: str) -> bool:
    return not name.startswith(".") and name not in _NOT_THE_PROJECT
