"""Runs at the start of the Python, 3.7 or newer, that builds a folder of the user's.

Unless a project lists its packages, setuptools takes every folder for one, and refuses to go on
if there are two. The folders that rlharness itself has put there must not count.
"""

from contextlib import suppress
from importlib import import_module
from pathlib import Path


def _is_ours(folder: Path) -> bool:
    if folder.name in ("lockfiles", "reports"):
        return not any(folder.rglob("*.py"))
    return any((folder / mark).is_dir() for mark in (".solve", ".revive", "conda-meta"))


with suppress(ImportError, AttributeError, OSError):  # another back end, or one that never guesses
    if Path("pyproject.toml").is_file():
        _names = [path.name for path in Path().iterdir() if _is_ours(path)]
        if _names:
            _finder = import_module("setuptools.discovery").FlatLayoutPackageFinder
            _finder.DEFAULT_EXCLUDE += (*_names, *(name + ".*" for name in _names))
