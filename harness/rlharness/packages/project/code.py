"""The project's files that a command loads, and what they import from outside it."""

import ast
import re
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from rlharness.packages.project.folder import import_roots
from rlharness.packages.python_source import Uses, files_loaded_by, imports_of
from rlharness.system.files import MIB

OLDEST_PYTHON = 7


@dataclass
class CommandCode:
    files: list[Path] = field(default_factory=list)  # the command's own script first
    modules: list[str] = field(default_factory=list)  # from outside, whenever those files load
    names: set[str] = field(default_factory=set)  # dotted, of whatever those files import and use
    step_values: set[int] = field(default_factory=set)  # how many they unpack from `step(...)`
    least_python: int = OLDEST_PYTHON  # the minor version that their syntax needs

    @property
    def has_old_gym_api(self) -> bool:
        """That of gym before 0.26, where `step` returns four values."""
        roots = {name.partition(".")[0] for name in self.names}
        return self.step_values & {4, 5} == {4} and roots & {"gym", "gymnasium"} == {"gym"}


def command_code(project: Path, command: Sequence[str]) -> CommandCode:
    """What running `command` in the project surely loads.

    An import inside a function, an `if` or a `try` may never run, so it does not count.
    """
    scripts = [project / word for word in command if word.endswith(".py") and "\n" not in word]
    pending = list(filter(Path.is_file, scripts))
    roots = [*(path.parent for path in pending), *(project / x for x in import_roots(project))]
    found, wanted = CommandCode(), []
    for flag, value in pairwise(command):
        if flag == "-m" and re.fullmatch(r"\w[\w.]*", value):
            wanted += [value, f"{value}.__main__"]
        elif flag == "-c":
            wanted += [name.lstrip(".") for name in _top_level_imports(value, found)]
    while pending or wanted:
        if wanted:
            files = _files(module := wanted.pop(0), roots)
            pending += files or []
            if files is None and module.partition(".")[0] not in sys.stdlib_module_names:
                found.modules.append(module)
        elif (path := pending.pop(0)) not in found.files and path.stat().st_size < 4 * MIB:
            found.files.append(path)
            for name in _top_level_imports(path.read_bytes(), found):
                if level := len(name) - len(name.lstrip(".")):
                    pending += _files(name[level:], path.parents[level - 1 : level]) or []
                else:
                    wanted.append(name)
    found.modules = list(dict.fromkeys(found.modules))
    return found


def _top_level_imports(source: str | bytes, found: CommandCode) -> list[str]:
    """Also notes its names, and the Python that its syntax needs. Empty if nothing parses it."""
    for minor in range(found.least_python, sys.version_info.minor + 1):
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(source, feature_version=(3, minor))
        except (SyntaxError, ValueError, RecursionError):
            continue
        found.least_python = minor
        with suppress(RecursionError):
            (uses := Uses()).read(tree)
            found.names.update(uses.resolved(""))
        for node in ast.walk(tree):
            match node:
                case ast.Assign([ast.Tuple(values)], ast.Call(ast.Attribute(attr="step"))):
                    found.step_values.add(len(values))
        return [one.name for statement in tree.body for one in imports_of(statement)]
    return []


def _files(module: str, roots: Sequence[Path]) -> list[Path] | None:
    """The project's files that importing this loads. None if it is not the project's."""
    for root in roots:
        if files := [root / name for name in files_loaded_by(module) if (root / name).is_file()]:
            return files
    return None
