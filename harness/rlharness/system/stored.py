"""Reading and writing the locks and results that users keep."""

import tomllib
from functools import lru_cache
from pathlib import Path

import msgspec
from msgspec import Struct

from rlharness.model.errors import BadInput
from rlharness.model.locks import LOCK_FORMAT, Lock
from rlharness.model.results import RESULTS_FORMAT, Results
from rlharness.system.files import MIB, read_text
from rlharness.system.output import set_aside, write_output

# Each cell of a stack reads its lock and its parents' locks, to tell whether they are stale.
_parse = lru_cache(maxsize=64)(tomllib.loads)


def read_lock(path: Path) -> Lock:
    return parse_lock(read_text(path), str(path))


def parse_lock(text: str, name: str) -> Lock:
    try:
        table = _parse(text)
        if isinstance(found := table.get("format"), int) and found > LOCK_FORMAT:
            raise BadInput(f"{name} is in lock format {found}: upgrade rlharness to read it")
        return msgspec.convert(table, Lock)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise BadInput(
            f"{name} is damaged ({error}): restore it, or delete it and run `rlharness lock`"
        ) from error


SIZE_LIMIT = 256 * MIB


class _Header(Struct):
    format: int


def read_results(path: Path) -> Results:
    text = read_text(path, SIZE_LIMIT)
    try:
        found = msgspec.json.decode(text, type=_Header).format
        if found > RESULTS_FORMAT:
            raise BadInput(f"{path} is in results format {found}: upgrade rlharness to read it")
        return msgspec.json.decode(text, type=Results)
    except msgspec.ValidationError as error:
        raise BadInput(f"{path} is not a results file: {error}") from error
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadInput(f"{path} is cut short, or is not JSON: {error}") from error


def read_earlier_results(out: Path) -> Results:
    """Those in a claimed folder, which a run adds to. A file that cannot be read is set aside."""
    if (path := out / "results.json").exists():
        try:
            return read_results(path)
        except BadInput:
            set_aside(path)
    return Results(cells=[])


def encode_results(results: Results) -> bytes:
    """The text of results.json, one cell to a line, so that two runs make a readable diff."""
    head = msgspec.structs.asdict(results)
    lists = {name: head.pop(name) for name in ("cells", "checkpoints", "seed_tables")}
    text = msgspec.json.encode(head).removesuffix(b"}")
    for name, entries in lists.items():
        if entries or name == "cells":
            text += f',"{name}":'.encode() + _one_to_a_line(entries)
    return text + b"}\n"


def _one_to_a_line(entries: list[Struct]) -> bytes:
    return b"[\n" + b",\n".join(map(msgspec.json.encode, entries)) + b"\n]"


def write_results(results: Results, path: Path) -> None:
    write_output(path, encode_results(results))
