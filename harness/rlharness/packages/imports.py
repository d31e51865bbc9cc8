"""What Python source imports, read without running it."""

import ast
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

_STATEMENT = re.compile(
    r"(?:^|[;:])[ \t]*(?:lazy )?"
    r"((?:from[ \t]+[\w.]+[ \t\\\n]+)?import\b[ \t]*"
    r"(?:\((?:[^)#]|#.*+)*+\)|(?:[^\n;]*\\\n)*[^\n;]*))",  # in brackets, or to the line's end
    re.MULTILINE,
)


class Import(NamedTuple):
    """One imported name. `from . import nets as n` is Import(".nets", "n", ".nets")."""

    name: str  # dotted, with leading dots if it is relative
    bound_as: str  # the variable that it sets
    bound_to: str  # what that variable holds: for `import os.path`, only `os`


def imports_of(statement: ast.AST) -> Iterator[Import]:
    """What one statement imports. That is nothing, unless it is an `import` statement."""
    if isinstance(statement, ast.Import):
        for alias in statement.names:
            held = alias.name if alias.asname else alias.name.partition(".")[0]
            yield Import(alias.name, alias.asname or held, held)
    elif isinstance(statement, ast.ImportFrom):
        for alias in statement.names:
            name = "." * statement.level + ".".join(filter(None, [statement.module, alias.name]))
            yield Import(name, alias.asname or alias.name, name)


def imports_in(source: str) -> Iterator[Import]:
    """All that a file may import, at any depth.

    Only the import statements are parsed, so the rest may be written for a newer Python.
    """
    for text in _STATEMENT.findall(source):
        with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
            yield from list(imports_of(ast.parse(text).body[0]))


def absolute_name(name: str, package: str) -> str:
    """The full name of what a module in `package` imports as `name`, which may be relative."""
    rest = name.lstrip(".")
    if not (dots := len(name) - len(rest)):
        return name
    parts = package.split(".")
    return ".".join(filter(None, [*parts[: max(len(parts) + 1 - dots, 0)], rest]))


def files_loaded_by(name: str) -> list[str]:
    """The relative paths of the files that importing this name would load, if they exist."""
    parts = name.split(".")
    stems = ["/".join(parts[:length]) for length in range(1, len(parts) + 1)]
    return [f"{stem}{ending}" for stem in stems for ending in ("/__init__.py", ".py")]
