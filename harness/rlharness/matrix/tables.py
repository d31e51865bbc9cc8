"""Turning TOML tables into structs, with errors that name the key."""

import json
import re
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from rlharness.model import names
from rlharness.model.errors import BadInput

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
