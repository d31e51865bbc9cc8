"""The default hyperparameters that are written as plain values in an installed release's source.

The arguments are the package's folder, a glob of its files, and a pattern for the names of its
agents. Nothing is imported, so none of the package's dependencies is needed.
"""

import ast
import re
import sys
import sysconfig
from functools import partial
from pathlib import Path
from typing import Any, Dict, Iterator, Tuple

from smoke.fingerprints.recording import Values, record

# Settings of the output alone, which cannot change what is learned.
IGNORED = re.compile(r"^_|verbose|tensorboard|(^|_)log(s|ging|ger)?($|_dir|_level|_config)|summary")
Settings = Iterator[Tuple[str, ast.expr]]


def in_signature(function: ast.FunctionDef) -> Settings:
    arguments = function.args
    yield from zip((x.arg for x in reversed(arguments.args)), reversed(arguments.defaults))
    for argument, default in zip(arguments.kwonlyargs, arguments.kw_defaults):
        if default:
            yield argument.arg, default


def in_attributes(function: ast.FunctionDef) -> Settings:
    """As `self.lr = 0.1` and `self.buffer.update({"size": 9})`."""
    for line in function.body:
        if isinstance(line, ast.Assign) and isinstance(line.targets[0], ast.Attribute):
            yield line.targets[0].attr, line.value
        elif isinstance(line, ast.AnnAssign) and isinstance(line.target, ast.Attribute):
            yield line.target.attr, line.value or line.target
        elif isinstance(line, ast.Expr) and isinstance(line.value, ast.Call) and line.value.args:
            called = line.value.func
            if isinstance(called, ast.Attribute) and called.attr == "update":
                yield getattr(called.value, "attr", "_"), line.value.args[0]


def in_class(node: ast.ClassDef, classes: Dict[str, ast.ClassDef]) -> Settings:
    """A class of settings inherits them. An agent passes its own on to its base."""
    is_config = node.name.endswith("Config")
    for base in node.bases if is_config else []:
        if isinstance(base, ast.Name) and base.id in classes and base.id != node.name:
            yield from in_class(classes[base.id], classes)
    for line in node.body:
        if isinstance(line, ast.FunctionDef) and line.name == "__init__":
            yield from in_attributes(line) if is_config else in_signature(line)
        elif is_config and isinstance(line, ast.AnnAssign) and line.value:
            yield getattr(line.target, "id", "_"), line.value


def put(values: Values, name: str, node: ast.expr) -> None:
    if isinstance(node, ast.Dict):
        for key, inner in zip(node.keys, node.values):
            if isinstance(key, ast.Constant):
                put(values, f"{name}.{key.value!s}", inner)
        return
    values.pop(name, None)
    if not {part.id for part in ast.walk(node) if isinstance(part, ast.Name)} - {"int", "float"}:
        value = eval(compile(ast.Expression(node), name, "eval"))  # such as int(1e6)
        if isinstance(value, (list, tuple)):
            values[name] = repr(list(value))
        elif value is None or isinstance(value, (int, float, str)):
            values[name] = value


def plain_values(settings: Settings) -> Values:
    values: Values = {}
    for name, node in settings:
        if not IGNORED.search(name):
            put(values, name, node)
    return values


folder, files, agents = Path(sysconfig.get_path("purelib"), sys.argv[1]), sys.argv[2], sys.argv[3]
found: Dict[str, Any] = {}
for path in sorted(folder.glob(files)):
    for node in ast.parse(path.read_bytes()).body:
        if isinstance(node, ast.ClassDef):
            found[node.name] = node
        elif isinstance(node, ast.FunctionDef) and node.name == "train":
            found[f"{path.parent.name if path.stem == 'train' else path.stem}.train"] = node
for name, node in found.items():
    if re.fullmatch(agents, name):
        read = in_class(node, found) if isinstance(node, ast.ClassDef) else in_signature(node)
        values = plain_values(read)
        if values:
            record(f"{name} defaults", partial(dict, values))
