"""The entries of matrix.toml as they are written, each checked by itself."""

import itertools
import json
import math
import re
import tomllib
from collections.abc import Callable, Iterator
from datetime import date
from functools import cache
from pathlib import PurePosixPath
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from rlharness.model import names
from rlharness.model.errors import BadInput
from rlharness.model.locks import Word
from rlharness.model.package_lists import VARIABLE
from rlharness.model.stacks import LOG_KINDS, OUT, Cuda, Metric, Packages, Patch, Smoke, Source
from rlharness.packages.requirements import check_requirement
from rlharness.system.privacy import without_credentials

T = TypeVar("T")
_describe: Callable[[Any], inspect.Type] = cache(inspect.type_info)


def key_path(where: str, key: str) -> str:
    bare = key if re.fullmatch(r"[\w-]+", key) else json.dumps(key, ensure_ascii=False)
    return f"{where}.{bare}" if where else bare


def convert(table: object, shape: type[T], where: str) -> T:
    try:
        return msgspec.convert(_with_proper_keys(table, _describe(shape), where), shape)
    except msgspec.ValidationError as error:
        problem, _, inner = str(error).partition(" - at `$")
        path = (where + inner.rstrip("`")).lstrip(".")
        if re.search(r"`str.*got `(float|int)`", problem):
            problem += '; put it in quotes, since 3.10 and "3.10" differ'
        problem = problem.replace(" | null", "").replace("`object", "`table")
        raise BadInput(f"{path or 'the matrix'}: {problem[0].lower()}{problem[1:]}") from error


def _with_proper_keys(value: Any, shape: inspect.Type, where: str) -> Any:
    """Spell each key as the struct does, whatever its letter case, and refuse unknown ones."""
    if isinstance(shape, inspect.UnionType):
        for option in shape.types:
            value = _with_proper_keys(value, option, where)
    elif isinstance(shape, inspect.ListType) and isinstance(value, list):
        return [_with_proper_keys(item, shape.item_type, where) for item in value]
    elif isinstance(shape, inspect.LiteralType) and isinstance(value, str):
        return names.choose(value, map(str, shape.values), "value", where)
    elif isinstance(shape, inspect.StructType) and isinstance(value, dict):
        fields = {field.encode_name: field.type for field in shape.fields}
        proper = {}
        for key, item in value.items():
            name = names.choose(key, fields, "key", where)
            if name in proper:
                raise BadInput(f"{key_path(where, name)} is given twice")
            proper[name] = _with_proper_keys(item, fields[name], key_path(where, name))
        return proper
    return value


MOST_STACKS = 1000

# Ids become file names, nox sessions and arguments, so none may look like a path or an option.
_WORD = r"[^\W_][\w.+-]{0,79}"
_WORD_IS = "up to 80 letters, digits and . _ + -, starting with a letter or a digit"
# For each kind of source, the keys that it needs, and those that it may have.
_KEYS: dict[str, tuple[list[str], list[str]]] = {
    "tensorboard": ([], ["files"]),
    "csv": (["column"], ["step"]),
    "jsonl": (["key"], ["step"]),
    "wandb": ([], ["files", "step"]),
    "pattern": ([], []),
}
_EXAMPLE = '{ tensorboard = "charts/episodic_return" }'
_Source = TypeVar("_Source", bound=Source)


class StackEntry(Packages, kw_only=True):
    description: str = ""
    extends: str | None = None
    axes: dict[str, list[Any]] = {}
    python: str | None = None
    as_of: date | None = None
    as_of_packages: dict[Word, date] = {}
    glibc: str | None = None
    include: list[str] = []
    groups: list[str] = []
    patches: list[Patch] | None = None
    cuda: Cuda | bool | None = None
    smokes: list[str] | None = None
    expect: dict[str, str] | None = None


def read_smoke(name: str, table: object) -> Smoke:
    where = key_path("smokes", name)
    _require(name, rf"{_WORD}(/{_WORD})?", where, f"{_WORD_IS}; or two such words around a /")
    smoke = msgspec.structs.replace(convert(table, Smoke, where), name=name)
    if bool(smoke.module) == bool(smoke.command):
        raise BadInput(f"{where}: give either `module` or `command`")
    if smoke.module:
        _require(smoke.module, r"[^\W\d]\w*(\.[^\W\d]\w*)*", f"{where}.module", "a module's name")
    if smoke.agent is not None:
        _require(smoke.agent, _WORD, f"{where}.agent", _WORD_IS)
    for variable in smoke.env:
        _require(variable, r"[A-Za-z_]\w*", f"{where}.env", "a variable's name")
    if bool(smoke.save) != bool(smoke.load):
        raise BadInput(f"{where}: give both `save` and `load`, or neither")
    words = (*smoke.command, *smoke.args, *smoke.save, *smoke.load, *smoke.env.values())
    if any("\0" in word for word in words):
        raise BadInput(f"{where}: a command cannot hold a NUL character")
    if smoke.module and (smoke.metric or smoke.progress or smoke.run_for):
        raise BadInput(f"{where}: `metric`, `progress` and `run-for` are for a `command`")
    if smoke.metric:
        _check_metric(smoke.metric, f"{where}.metric")
    if smoke.progress is not None:
        check_source(smoke.progress, f"{where}.progress")
    return smoke


def _check_metric(metric: Metric, where: str) -> None:
    numbers = (metric.at_least, metric.at_most, metric.expected, metric.tolerance)
    given = [number for number in numbers if number is not None]
    if not given or not all(map(math.isfinite, given)):
        raise BadInput(
            f"{where}: give a number, as `at-least`, `at-most`, or `expected` with `tolerance`"
        )
    if (metric.expected is None) != (metric.tolerance is None) or (metric.tolerance or 0) < 0:
        raise BadInput(f"{where}: `expected` goes with a `tolerance`, which is zero or more")
    if None not in (metric.at_least, metric.at_most) and given[0] > given[1]:
        raise BadInput(f"{where}: `at-least` is over `at-most`, so no number could pass")
    check_source(metric, where)


def source_option(text: str, shape: type[_Source], option: str) -> str | _Source:
    """A flag's value: a pattern, or the table that the matrix would have."""
    source: str | _Source = text
    if re.match(r"\s*\{\s*[\w-]+\s*=.*\}\s*\Z", text) and re.search("|".join(LOG_KINDS), text):
        try:
            source = convert(tomllib.loads(f"table = {text}")["table"], shape, option)
        except tomllib.TOMLDecodeError as error:
            raise BadInput(f"{option} must be a table such as {_EXAMPLE}: {error}") from error
    check_source(source, option)
    return source


def check_source(source: str | Source, where: str) -> None:
    if isinstance(source, str):
        return _check_pattern(source, where)
    given = {key: getattr(source, key, None) for key in ("pattern", *Source.__struct_fields__)}
    given = {key: value for key, value in given.items() if value is not None}
    choices = [kind for kind in _KEYS if kind != "pattern" or isinstance(source, Metric)]
    if len(kinds := [kind for kind in choices if kind in given]) != 1:
        raise BadInput(f"{where}: give exactly one of {', '.join(f'`{x}`' for x in choices)}")
    needed, allowed = _KEYS[kind := kinds[0]]
    if odd := sorted(given.keys() - {kind, *needed, *allowed}):
        instead = f"; give `{needed[0]}`" if needed and needed[0] not in given else ""
        raise BadInput(f"{where}: `{odd[0]}` does not go with `{kind}`{instead}")
    if needed and needed[0] not in given:
        raise BadInput(f"{where}: `{kind}` names the files, so give the `{needed[0]}` too")
    if kind == "pattern":
        return _check_pattern(str(given[kind]), f"{where}.pattern")
    if empty := [key for key, value in given.items() if not str(value).strip(" ./")]:
        raise BadInput(f"{where}.{empty[0]} is empty")
    glob = PurePosixPath(source.glob)
    if glob.is_absolute() or ".." in glob.parts or "\\" in source.glob:
        raise BadInput(
            f"{where}: {source.glob!r} must be a path with / inside {OUT}, the project or ~, since "
            f"only there can a run's files be told from another's: have it write to {OUT}"
        )
    return None


def _check_pattern(pattern: str, where: str) -> None:
    try:
        groups = re.compile(pattern).groups
    except re.error as error:
        raise BadInput(f"{where} is not a regular expression: {error}") from error
    if groups != 1:
        raise BadInput(f"{where} needs exactly one (group), around the number")


def read_stacks(template: str, table: object) -> Iterator[tuple[str, StackEntry]]:
    """One stack, or one for each combination of its axes."""
    where = key_path("stacks", template)
    if template.isdigit() and isinstance(table, dict) and any(key[:1].isdigit() for key in table):
        whole = f"{template}.{next(iter(table))}"
        raise BadInput(f'{where}: TOML splits at dots, so put the id in quotes: [stacks."{whole}"]')
    entry = convert(_without_templates(table), StackEntry, where)
    axes = [_rows(axis, values, template, f"{where}.axes") for axis, values in entry.axes.items()]
    if math.prod(map(len, axes)) > MOST_STACKS:
        raise BadInput(f"{where}.axes make more than the limit of {MOST_STACKS} stacks")
    for combination in itertools.product(*axes):
        chosen = {name: value for row in combination for name, value in row.items()}
        stack_id = _filled(template, chosen)
        filled = convert(_filled(table, chosen), StackEntry, where)
        filled.python = filled.python or chosen.get("python")
        if "as-of" in chosen and not filled.as_of:
            filled.as_of = convert(chosen["as-of"], date, f"{where}.axes.as-of")
        _check_stack(stack_id, filled, key_path("stacks", stack_id))
        yield stack_id, filled


def _without_templates(table: object) -> object:
    """A value such as `as-of = "{day}"` has its right form only once it is filled in."""
    if not isinstance(table, dict):
        return table
    return {
        k: v for k, v in table.items() if not (isinstance(v, str) and re.fullmatch(r"\{.+\}", v))
    }


def _rows(axis: str, values: list[Any], template: str, where: str) -> list[dict[str, str]]:
    """What each value of an axis fills in. A table fills in several names, which move together."""
    tables = [value if isinstance(value, dict) else {axis: value} for value in values]
    dated = [{k: str(v) if type(v) is date else v for k, v in one.items()} for one in tables]
    rows = convert(dated, list[dict[str, str]], key_path(where, axis))
    if any(row.keys() != rows[0].keys() for row in rows):
        raise BadInput(f"{where}: every row of {axis!r} must give the same names")
    if not rows or not any(f"{{{name}}}" in template for name in rows[0]):
        name = next(iter(rows[0] if rows else ()), axis)
        raise BadInput(f"{where}: {axis!r} needs values, and {{{name}}} in the stack's id")
    return rows


def _filled(value: Any, chosen: dict[str, str]) -> Any:
    if isinstance(value, str):
        return re.sub(r"\{([\w-]+)\}", lambda match: chosen.get(match[1], match[0]), value)
    if isinstance(value, list):
        return [_filled(item, chosen) for item in value]
    if isinstance(value, dict):
        return {key: _filled(item, chosen) for key, item in value.items()}
    return value


def _check_stack(stack_id: str, entry: StackEntry, where: str) -> None:
    _require(stack_id, _WORD, where, _WORD_IS)
    if entry.python is not None:
        _require(entry.python, r"3\.\d+(\.\d+)?", f"{where}.python", 'a version such as "3.12"')
    if entry.glibc is not None:
        _require(entry.glibc, r"2\.(17|28|3[1-9]|40)", f"{where}.glibc", "2.17, 2.28 or 2.31-2.40")
    _check_packages(entry, where)
    if isinstance(entry.cuda, Cuda):
        _check_packages(entry.cuda, f"{where}.cuda")
    for patch in entry.patches or []:
        file = PurePosixPath(patch.file)
        if file.is_absolute() or ".." in file.parts or not patch.file.isprintable():
            raise BadInput(f"{where}.patches: {patch.file!r} must be a path inside site-packages")


def _check_packages(packages: Packages, where: str) -> None:
    for key in ("requirements", "overrides", "constraints", "build-constraints"):
        for requirement in getattr(packages, key.replace("-", "_")):
            check_requirement(requirement, f"{where}.{key}", folders=key == "requirements")
    for name in packages.exclude:
        _require(name, _WORD, f"{where}.exclude", "a package's name, with no version")
    for spec in packages.conda:
        _require(spec, r"\w[\w.-]*[\w.*,|<>=!~+ ]*", f"{where}.conda", "such as jaxlib=0.3.20")
    for url in packages.indexes:
        _require(url, rf"(https?|file)://\S+|{VARIABLE.pattern}\S*", f"{where}.indexes", "a URL")
    for place in packages.find_links:
        _require(place, r"[^\x00-\x1f]+", f"{where}.find-links", "a URL or a folder")


def _require(text: str, pattern: str, where: str, wanted: str) -> None:
    if not re.fullmatch(pattern, text):
        raise BadInput(f"{where}: {without_credentials(text)!r} must be {wanted}")
