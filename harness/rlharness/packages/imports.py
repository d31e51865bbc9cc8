"""The project's files that a command reaches, and what they import from outside it."""

import ast
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from rlharness.experiments.revive.workspace import import_roots
from rlharness.system.files import MIB

OLDEST_PYTHON = 7


@dataclass
class Reach:
    files: list[Path] = field(default_factory=list)  # the command's own script first
    modules: list[str] = field(default_factory=list)  # from outside, whenever those files load
    least_python: int = OLDEST_PYTHON  # the minor version that their syntax needs


def reach(project: Path, command: Sequence[str]) -> Reach:
    """An import inside a function, an `if` or a `try` may never run, so it waits for a failure."""
    scripts = [project / word for word in command if word.endswith(".py") and "\n" not in word]
    pending = list(filter(Path.is_file, scripts))
    roots = [*(path.parent for path in pending), *(project / x for x in import_roots(project))]
    found, wanted = Reach(), []
    for flag, value in pairwise(command):
        if flag == "-m" and re.fullmatch(r"\w[\w.]*", value):
            wanted += [value, f"{value}.__main__"]
        elif flag == "-c" and (tree := _parse(value, found)):
            wanted += [module for _, module in _imports(tree)]
    while pending or wanted:
        if wanted:
            files = _files(module := wanted.pop(0), roots)
            pending += files or []
            if files is None and module.partition(".")[0] not in sys.stdlib_module_names:
                found.modules.append(module)
        elif (path := pending.pop(0)) not in found.files and path.stat().st_size < 4 * MIB:
            found.files.append(path)
            tree = _parse(path.read_bytes(), found)
            for level, module in _imports(tree) if tree else ():
                if level:
                    pending += _files(module, path.parents[level - 1 : level]) or []
                else:
                    wanted.append(module)
    found.modules = list(dict.fromkeys(found.modules))
    return found


def _parse(source: str | bytes, found: Reach) -> ast.Module | None:
    for minor in range(found.least_python, sys.version_info.minor + 1):
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(source, feature_version=(3, minor))
        except (SyntaxError, ValueError, RecursionError):
            continue
        found.least_python = minor
        return tree
    return None


def _imports(tree: ast.Module) -> Iterator[tuple[int, str]]:
    for statement in tree.body:
        if isinstance(statement, ast.Import):
            yield from ((0, alias.name) for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            for alias in statement.names:
                yield statement.level, f"{statement.module or ''}.{alias.name}".strip(".")


def _files(module: str, roots: Sequence[Path]) -> list[Path] | None:
    """Those that importing it loads. None if it is not the project's."""
    parts = module.split(".")
    for root in roots:
        stems = [root.joinpath(*parts[:length]) for length in range(1, len(parts) + 1)]
        candidates = [x for stem in stems for x in (stem / "__init__.py", Path(f"{stem}.py"))]
        if files := list(filter(Path.is_file, candidates)):
            return files
    return None
