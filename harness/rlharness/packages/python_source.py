"""What a piece of Python imports, defines and uses, read without running it."""

import ast
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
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


Function = ast.FunctionDef | ast.AsyncFunctionDef
DYNAMIC = re.compile(r"globals\(\)|^def __getattr__|sys\.modules\[|^__getattr__.*lazy", re.M)
# Syntax newer than the oldest Python that the harness runs on.
_TYPE_PARAMETERS = re.compile(r"^( *(?:def|class) \w+)\[.*?\](?=[(:])|^type (\w+)\S*(?= =)", re.M)


def parse(source: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(_TYPE_PARAMETERS.sub(lambda found: found[1] or found[2], source))
    except (SyntaxError, ValueError, RecursionError):
        return None


@dataclass
class Definitions:
    bound: dict[str, bool] = field(default_factory=dict)  # False if deleted again
    stars: list[str] = field(default_factory=list)  # from these, import *
    exported: list[str] | None = None  # __all__
    # `Class.member`, `Class:Base`, `function(keyword)` and `Class.method(keyword)`, by owner
    details: dict[str, list[str]] = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=dict)  # what an import or an alias stands for
    nodes: dict[str, Function | ast.ClassDef] = field(default_factory=dict)

    def read(self, body: list[ast.stmt]) -> None:
        for node in body:
            match node:
                case ast.If(test=test) if "TYPE_CHECKING" in ast.unparse(test):
                    self.read(node.body if isinstance(test, ast.UnaryOp) else node.orelse)
                case ast.If() | ast.For():
                    self.read([*node.body, *node.orelse])
                case ast.Try():
                    handlers = [line for handler in node.handlers for line in handler.body]
                    self.read([*handlers, *node.body, *node.orelse, *node.finalbody])
                case ast.With():
                    self.read(node.body)
                case _:
                    self._read_simple(node)

    def _read_simple(self, node: ast.stmt) -> None:
        match node:
            case ast.ImportFrom(names=[ast.alias(name="*")]):
                self.stars.append("." * node.level + (node.module or ""))
            case ast.Import() | ast.ImportFrom():
                self.bound |= {one.bound_as: True for one in imports_of(node)}
                self.origins |= {one.bound_as: one.bound_to for one in imports_of(node)}
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self.bound[node.name], self.nodes[node.name] = True, node
                self.details[node.name] = _keywords(node.name, node)
            case ast.ClassDef():
                self.bound[node.name], self.nodes[node.name] = True, node
                self._read_class(node)
            case ast.Delete():
                self.bound |= {ast.unparse(target): False for target in node.targets}
            case ast.Assign() | ast.AnnAssign() | ast.AugAssign():
                for name in _targets(node):
                    self.bound[name] = True
                    self._read_table(name, node.value)
                    if isinstance(node.value, ast.Name | ast.Attribute):
                        root, dot, rest = ast.unparse(node.value).partition(".")
                        if root in self.origins:
                            self.origins[name] = self.origins[root] + dot + rest

    def _read_table(self, name: str, value: ast.expr | None) -> None:
        match name, value:
            case "__all__", ast.List(elts=items) | ast.Tuple(elts=items):
                names = [str(item.value) for item in items if isinstance(item, ast.Constant)]
                self.exported = [*(self.exported or []), *names]
            case "_deprecations", ast.Dict(keys=keys, values=entries):
                # JAX's form, name: (message, object). Without an object, the name is gone.
                for key, entry in zip(keys, entries, strict=True):
                    if isinstance(key, ast.Constant) and isinstance(entry, ast.Tuple):
                        is_served = ast.unparse(entry.elts[-1]) != "None"
                        if is_served or str(key.value) not in self.bound:
                            self.bound[str(key.value)] = is_served

    def _read_class(self, node: ast.ClassDef) -> None:
        bases = [ast.unparse(base).partition("[")[0].rpartition(".")[2] for base in node.bases]
        members = set()
        for item in node.body:
            members.update(_targets(item))
            if isinstance(item, Function):
                members.add(item.name)
                members.update(_attributes_set(item))
                method = f"{node.name}.{item.name}"
                self.details[method] = _keywords(method, item)
        self.details[node.name] = [f"{node.name}.{member}" for member in members]
        self.details[node.name] += [f"{node.name}:{base}" for base in bases]
        constructor = f"{node.name}.__init__"
        if constructor not in self.details:  # as in a dataclass
            fields = [item for item in node.body if isinstance(item, ast.AnnAssign)]
            if names := [name for item in fields for name in _targets(item)]:
                self.details[constructor] = [f"{constructor}({name})" for name in names]


def _keywords(name: str, node: Function) -> list[str]:
    return [f"{name}({argument.arg})" for argument in node.args.args + node.args.kwonlyargs]


def _targets(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.Assign):
        targets = node.targets
    else:
        targets = [node.target] if isinstance(node, ast.AnnAssign | ast.AugAssign) else []
    flat = [one for target in targets for one in getattr(target, "elts", [target])]
    return [target.id for target in flat if isinstance(target, ast.Name)]


def _attributes_set(method: Function) -> list[str]:
    if method.name != "__init__":
        return []
    stored = [node for node in ast.walk(method) if isinstance(node, ast.Attribute)]
    return [node.attr for node in stored if isinstance(node.ctx, ast.Store)]


_GUARD = re.compile(r"hasattr|version|TYPE_CHECKING|__main__", re.IGNORECASE)


@dataclass
class Uses:
    """Dotted names as they are written. Those behind a `try` or a version check are left out."""

    aliases: dict[str, str] = field(default_factory=dict)
    # Each maps to when it is needed: on "import", in an "annotation" read on import, or "later".
    imports: set[tuple[str, str]] = field(default_factory=set)
    names: set[tuple[str, str]] = field(default_factory=set)

    def read(self, node: ast.AST, when: str = "import") -> None:
        match node:
            case ast.Constant() | ast.Name():
                pass
            case ast.Import() | ast.ImportFrom():
                self._read_import(node, when)
            case ast.Attribute() if dotted := _dotted(node):
                if when != "guarded" and isinstance(node.ctx, ast.Load):
                    self.names.add((dotted, when))
            case _:
                if isinstance(node, ast.Call) and node.keywords and when != "guarded":
                    self._read_keywords(node)
                for part, value in ast.iter_fields(node):
                    for child in value if isinstance(value, list) else [value]:
                        if isinstance(child, ast.AST) and child._fields:
                            self.read(child, _when(node, part, when))

    def resolved(self, parent: str) -> dict[str, bool]:
        """Each full dotted name, and whether it is needed on import. `parent` is the package."""
        has_lazy_annotations = ("__future__.annotations", "import") in self.imports
        written = set(self.imports)
        for dotted, when in self.names:
            root = re.split(r"[.(]", dotted, maxsplit=1)[0]
            if root in self.aliases and not (when == "annotation" and has_lazy_annotations):
                written.add((self.aliases[root] + dotted.removeprefix(root), when))
        resolved: dict[str, bool] = {}
        for dotted, when in written:
            name = absolute_name(dotted, parent)
            resolved[name] = resolved.get(name, False) or when != "later"
        return resolved

    def _read_keywords(self, node: ast.Call) -> None:
        if called := _dotted(node.func):
            self.names.update((f"{called}({word.arg})", "later") for word in node.keywords)

    def _read_import(self, node: ast.Import | ast.ImportFrom, when: str) -> None:
        for one in imports_of(node):
            self.aliases[one.bound_as] = one.bound_to
            if when != "guarded":
                self.imports.add((one.name.removesuffix(".*"), when))


def _when(node: ast.AST, part: str, when: str) -> str:
    if when == "guarded" or (isinstance(node, ast.Try) and node.handlers):
        return "guarded"
    if isinstance(node, ast.If | ast.IfExp) and part != "test":
        return "guarded" if _GUARD.search(ast.unparse(node.test)) else "later"
    if part in ("annotation", "returns"):
        return "annotation" if when == "import" else "guarded"
    is_deferred = isinstance(node, Function | ast.Lambda) and part == "body"
    return "later" if is_deferred or isinstance(node, ast.BoolOp) else when


def _dotted(node: ast.expr) -> str | None:
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return ".".join([node.id, *reversed(parts)]) if isinstance(node, ast.Name) else None
