"""How a script takes its seed and its output folder: argparse, click, tyro, absl or Hydra.

The code is read, and never run.
"""

import ast
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import yaml

from rlharness.model.errors import BadInput
from rlharness.model.stacks import OUT, SEED
from rlharness.packages.project.code import command_code
from rlharness.system.files import read_text

# Matched against the last part of a setting's name, with `_` for `-`. The likeliest comes first.
_SEEDS = ("seed", r"(random|rng|base|train|training|run|global)_seed")
_FOLDERS = (r"log_?(dir|folder|path)", r"(out|output|save|work|run|results?)_?(dir|folder)", "out")
_DEEPEST = 4


class Setting(NamedTuple):
    name: str  # with a dot for each level of nesting
    flag: str | None  # None for Hydra's NAME=VALUE

    def words(self, value: str) -> list[str]:
        return [self.flag, value] if self.flag else [f"{self.name}={value}"]

    def set_in(self, command: list[str], value: str) -> list[str]:
        """The command with this value, also in place of one that it has."""
        key = (self.flag or self.name).replace("_", "-")
        for at, word in enumerate(command):
            name, has_value, _ = word.partition("=")
            if name.lstrip("+").replace("_", "-") == key:
                words = [f"{name}={value}"] if has_value else [name, value]
                return [*command[:at], *words, *command[at + len(words) :]]
        return [*command, *self.words(value)]


class Flags(NamedTuple):
    seed: Setting | None = None
    out: Setting | None = None

    def added_to(self, command: list[str]) -> list[str]:
        for setting, value in ((self.seed, SEED), (self.out, OUT)):
            if setting and not any(value in word for word in command):
                command = setting.set_in(command, value)
        return command


def flags_of(project: Path, command: Sequence[str]) -> Flags:
    """The first file to declare a seed decides, counting from the script through its imports."""
    trees = {path: tree for path in command_code(project, command).files if (tree := _parsed(path))}
    classes = {
        node.name: node
        for tree in reversed(trees.values())
        for node in ast.walk(tree)
        if isinstance(node, ast.ClassDef | ast.FunctionDef)
    }
    for path, tree in trees.items():
        calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
        calls.sort(key=lambda call: call.lineno)
        for call in calls:
            if seed := _best(_of_hydra(call, path, command), _SEEDS):
                return Flags(seed, Setting("hydra.run.dir", None))
        settings = [x for call in calls for x in (*_declared(call), *_of_tyro(call, classes))]
        if seed := _best(settings, _SEEDS):
            return Flags(seed, _best(settings, _FOLDERS))
    return Flags()


def _parsed(path: Path) -> ast.Module | None:
    with (
        suppress(SyntaxError, ValueError, RecursionError),
        warnings.catch_warnings(action="ignore"),
    ):
        return ast.parse(path.read_bytes())
    return None


def _best(settings: Sequence[Setting], patterns: Sequence[str]) -> Setting | None:
    """None if the least nested are several, such as `env.seed` and `agent.seed`."""
    for pattern in patterns:
        ends = {x: x.name.rpartition(".")[2].replace("-", "_").lower() for x in settings}
        if found := [x for x, end in ends.items() if re.fullmatch(pattern, end)]:
            depth = min(x.name.count(".") for x in found)
            first, *others = (x for x in found if x.name.count(".") == depth)
            return None if others and depth else first
    return None


def _called(call: ast.Call) -> str:
    return ast.unparse(call.func)


def _texts(call: ast.Call) -> list[str]:
    return [x.value for x in call.args if isinstance(x, ast.Constant) and isinstance(x.value, str)]


def _declared(call: ast.Call) -> Iterator[Setting]:
    """By argparse, click or absl."""
    method = _called(call).rpartition(".")[2]
    if method in ("add_argument", "add_option", "option"):
        yield from (Setting(x.lstrip("-"), x) for x in _texts(call) if x.startswith("-"))
    elif method in ("DEFINE_integer", "DEFINE_string"):
        named = [x.value for x in call.keywords if x.arg == "name"]
        for name in [*call.args, *named][:1]:
            if isinstance(name, ast.Constant):
                yield Setting(str(name.value), f"--{name.value!s}")


_Definitions = Mapping[str, ast.ClassDef | ast.FunctionDef]


def _of_tyro(call: ast.Call, definitions: _Definitions) -> Iterator[Setting]:
    if _called(call) in ("tyro.cli", "cli") and call.args:
        for name in _fields(call.args[0], definitions, _DEEPEST):
            yield Setting(name, f"--{name.replace('_', '-')}")


def _fields(kind: ast.expr | None, definitions: _Definitions, depth: int) -> Iterator[str]:
    """Those of a dataclass, or a function's parameters, and those of the classes that they hold."""
    found = definitions.get(ast.unparse(kind).rpartition(".")[2]) if kind and depth else None
    fields: list[tuple[str, ast.expr | None]] = []
    if isinstance(found, ast.FunctionDef):
        fields = [(x.arg, x.annotation) for x in (*found.args.args, *found.args.kwonlyargs)]
    elif found:
        for base in found.bases:
            yield from _fields(base, definitions, depth - 1)
        assigned = (x for x in found.body if isinstance(x, ast.AnnAssign))
        fields = [(ast.unparse(x.target), x.annotation) for x in assigned]
    for name, annotation in fields:
        yield name
        yield from (f"{name}.{inner}" for inner in _fields(annotation, definitions, depth - 1))


def _of_hydra(call: ast.Call, script: Path, command: Sequence[str]) -> list[Setting]:
    if _called(call) != "hydra.main":
        return []
    given = dict(zip(("config_path", "config_name"), _texts(call), strict=False))
    given |= {
        x.arg or "": str(x.value.value) for x in call.keywords if isinstance(x.value, ast.Constant)
    }
    chosen = re.search(r"(?:--config-name|-cn)[= ](\S+)", " ".join(command))
    folder = script.parent / given.get("config_path", "").replace("None", "")
    name = chosen[1] if chosen else given.get("config_name", "config")
    return [Setting(key, None) for key in _config_keys(folder, name, _DEEPEST)]


def _config_keys(folder: Path, name: str, depth: int) -> Iterator[str]:
    """Those of one YAML file, and of the files that its `defaults` list."""
    config = None
    with suppress(BadInput, yaml.YAMLError, RecursionError):
        config = yaml.safe_load(read_text(folder / f"{name.removesuffix('.yaml')}.yaml"))
    if not (isinstance(config, dict) and depth):
        return
    defaults = config.pop("defaults", None)
    yield from _keys(config, _DEEPEST)
    for entry in defaults if isinstance(defaults, list) else []:
        if isinstance(entry, str):
            yield from _config_keys(folder, entry, depth - 1)
        for group, option in entry.items() if isinstance(entry, dict) else ():
            if isinstance(option, str) and re.fullmatch(r"\w+", str(group)):
                yield from (f"{group}.{x}" for x in _config_keys(folder / group, option, depth - 1))


def _keys(config: dict[object, object], depth: int) -> Iterator[str]:
    for key, value in config.items():
        if isinstance(value, dict) and depth:
            yield from (f"{key}.{inner}" for inner in _keys(value, depth - 1))
        elif not str(value).startswith("${"):  # that only follows another key
            yield str(key)
