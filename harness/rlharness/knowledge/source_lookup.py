"""Looking up a module, a name, a member or an argument in the source of one release."""

import ast
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from rlharness.packages.published import ReleaseFiles
from rlharness.packages.python_source import DYNAMIC, Definitions, Function, absolute_name, parse

_MOST_STEPS = 8
_MOST_FILES = 3
_TESTS = re.compile(r"(?:^|/)(?:tests?|testing|examples?|_vendor)/|_test\.py|/test_")


class Definition(NamedTuple):
    module: str
    node: Function | ast.ClassDef


@lru_cache(maxsize=256)
def _defined_in(source: str) -> Definitions | None:
    if (tree := parse(source)) is None:
        return None
    (defined := Definitions()).read(tree.body)
    return defined


def module_of_file(path: str) -> str:
    return re.sub(r"(?:/__init__)?\.[^/]*$", "", path).replace("/", ".")


class ReleaseSource:
    """An answer of None means that the source does not show it."""

    def __init__(self, files: ReleaseFiles) -> None:
        self.files = files

    def path_of(self, module: str) -> str | None:
        stem = module.replace(".", "/")
        paths = (stem + end for end in ("/__init__.py", ".py", "/__init__.pyi", ".pyi"))
        return next((path for path in paths if path in self.files.checksums), None)

    def text_of(self, module: str) -> str | None:
        return self.files.read(path) if (path := self.path_of(module)) else None

    def has_module(self, module: str) -> bool | None:
        starts = tuple(module.replace(".", "/") + end for end in "/.")
        paths = self.files.checksums
        return any(path.startswith(starts) for path in paths) if paths else None

    def is_compiled(self, module: str) -> bool:
        built = (path for path in self.files.checksums if path.endswith((".so", ".pyd")))
        return module in map(module_of_file, built)

    def has_name(self, module: str, name: str, steps: int = 3) -> bool | None:
        """A module that makes names as it runs counts as having those that it quotes."""
        if (has_module := self.has_module(module)) is not True:
            return has_module
        if self.has_module(f"{module}.{name}"):
            return True
        if (text := self.text_of(module)) is None:
            return None if self.is_compiled(module) else False
        if name not in text and "import *" not in text:  # spares the parsing
            return False
        if (defined := _defined_in(text)) is None:
            return None
        if name in defined.bound:
            return defined.bound[name]
        if name in (defined.exported or []) or (DYNAMIC.search(text) and _is_listed(name, text)):
            return True
        if name in _served_by(defined.nodes.get("__getattr__")):
            return True
        stars = (self._absolute(star, module) for star in defined.stars if steps)
        return any(self.has_name(star, name, steps - 1) for star in stars)

    def definition(self, dotted: str) -> Definition | None:
        """The class or function that a dotted name stands for, following imports."""
        return self._follow(dotted, _MOST_STEPS, set())

    def _follow(self, dotted: str, steps: int, seen: set[str]) -> Definition | None:
        if dotted in seen:  # star imports can lead in circles
            return None
        seen.add(dotted)
        module, _, name = dotted.rpartition(".")  # it may hide a module of the same name
        rest = [name]
        while module and not self.path_of(module):
            module, _, last = module.rpartition(".")
            rest.insert(0, last)
        if not (steps and (defined := _defined_in(self.text_of(module) or ""))):
            return None
        if node := defined.nodes.get(rest[0]):
            found = Definition(module, node)
            return self.method(found, rest[1]) if rest[1:] else found
        if origin := defined.origins.get(rest[0]):
            leads = [".".join([self._absolute(origin, module), *rest[1:]])]
        else:
            stars = filter(self.path_of, (self._absolute(star, module) for star in defined.stars))
            leads = [".".join([star, *rest]) for star in stars][:4]
        return next(filter(None, (self._follow(lead, steps - 1, seen) for lead in leads)), None)

    def places_of(self, name: str) -> list[str]:
        """Dotted names under which a class or function of this name is defined, by its file."""
        pattern = rf"^(?:class|def) {re.escape(name)}\b"
        paths = self.files.containing(pattern) or [
            path
            for path in self.files.checksums
            if module_of_file(path).rpartition(".")[2].replace("_", "") == name.lower()
        ]
        paths = sorted((path for path in paths if not _TESTS.search(path)), key=len)
        return [f"{module_of_file(path)}.{name}" for path in paths[:_MOST_FILES]]

    def methods_named(self, name: str) -> list[str]:
        """Dotted names of the methods of this name, in any class."""
        paths = self.files.containing(rf"^[ \t]+def {re.escape(name)}\b")
        found = []
        for path in sorted((x for x in paths if not _TESTS.search(x)), key=len)[:_MOST_FILES]:
            defined = _defined_in(self.files.read(path) or "")
            for node in defined.nodes.values() if defined else ():
                if any(isinstance(item, Function) and item.name == name for item in node.body):
                    found.append(f"{module_of_file(path)}.{node.name}.{name}")
        return found

    def lineage(self, start: Definition) -> Iterator[Definition]:
        """The class, and then its base classes within this package."""
        classes = [start]
        for module, node in classes:
            yield Definition(module, node)
            for base in node.bases if isinstance(node, ast.ClassDef) and len(classes) < 12 else []:
                name = ast.unparse(base).partition("[")[0]
                if (found := self.definition(f"{module}.{name}")) and found not in classes:
                    classes.append(found)

    def method(self, owner: Definition, name: str) -> Definition | None:
        for module, node in self.lineage(owner):
            for item in node.body:
                if isinstance(item, Function) and item.name == name:
                    return Definition(module, item)
        return None

    def has_member(self, owner: Definition, name: str) -> bool:
        assigned = re.compile(rf"\b(?:self|cls)\.{re.escape(name)}\b[\w\[\]., :|]*=(?!=)")
        for module, node in self.lineage(owner):
            (defined := Definitions()).read(node.body)
            lines = (self.text_of(module) or "").split("\n")[node.lineno : node.end_lineno]
            if name in defined.bound or assigned.search("\n".join(lines)):
                return True
        return False

    def header_of(self, name: str) -> str | None:
        """The C header that is named after a compiled class."""
        paths = (path for path in self.files.checksums if path.endswith(f"/{name.lower()}.h"))
        return next(map(self.files.read, paths), None)

    def parameters(self, called: Definition) -> ast.arguments | None:
        """Those of a function, or of a class's constructor. None for a dataclass."""
        is_class = isinstance(called.node, ast.ClassDef)
        found = self.method(called, "__init__") if is_class else called
        return found.node.args if found and isinstance(found.node, Function) else None

    def takes(self, called: Definition, keyword: str) -> bool | None:
        """None if it only takes any keyword: it may pass that on to a function which does not."""
        is_record = any(isinstance(one, ast.AnnAssign) for one in called.node.body) and not any(
            isinstance(one, Function) and one.name == "__init__" for one in called.node.body
        )
        arguments = self.parameters(called)
        if arguments is None or (is_record and isinstance(called.node, ast.ClassDef)):
            bodies = (node.body for _, node in self.lineage(called))
            fields = (x.target for body in bodies for x in body if isinstance(x, ast.AnnAssign))
            return keyword in map(ast.unparse, fields)
        if any(one.arg == keyword for one in (*arguments.args, *arguments.kwonlyargs)):
            return True
        return None if arguments.kwarg else False

    def _absolute(self, name: str, module: str) -> str:
        is_package = "/__init__." in (self.path_of(module) or "")
        return absolute_name(name, module if is_package else module.rpartition(".")[0])


def _is_listed(name: str, text: str) -> bool:
    """As an item of a list of lazy imports, but not as a key: that is how removals are listed."""
    return bool(re.search(rf"""["']{re.escape(name)}["']\s*[,\]]""", text))


def _served_by(node: ast.AST | None) -> Iterator[str]:
    """The names that a module's __getattr__ quotes, other than to refuse them."""
    if isinstance(node, ast.Constant):
        yield str(node.value)
    elif node and not (isinstance(node, ast.If) and isinstance(node.body[-1], ast.Raise)):
        for child in ast.iter_child_nodes(node):
            yield from _served_by(child)
