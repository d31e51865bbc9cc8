"""The history of a wandb run, from the `.wandb` file in its folder.

That file is a LevelDB log: blocks of 32 KiB, across which a record is cut into fragments.
"""

import json
import struct
import zlib
from collections.abc import Iterator

from google.protobuf.message import DecodeError

from rlharness.logs.metrics.messages import message_class
from rlharness.logs.metrics.points import (
    LARGEST_RECORD,
    LogFile,
    Picker,
    Point,
    Unreadable,
    Wanted,
    flattened,
    numeric_names,
)

_Record = message_class(
    {
        "Record": {"history": (2, "History")},
        "History": {"item": (1, "Item*"), "step": (2, "Step")},
        "Step": {"num": (1, "int64")},
        "Item": {
            "key": (1, "string"),
            "nested_key": (2, "string*"),
            # Releases write either one of these five, or the last.
            "boolean": (4, "bool"),
            "integer": (5, "sint64"),
            "number": (6, "double"),
            "text": (7, "string"),
            "json": (8, "string"),
            "value_json": (16, "string"),
        },
    }
)
_BLOCK = 2**15
_MAGIC = b":W&B"
_HEADER = struct.Struct("<IHB")  # a fragment's checksum, length and kind. The file's is as long.
_WHOLE, _FIRST, _MIDDLE, _LAST = 1, 2, 3, 4


def points(log: LogFile, wanted: Wanted) -> Iterator[Point]:
    picker = Picker(wanted)
    for row in _history(log):
        time = row.get("_timestamp")
        if point := picker.point(row, time if isinstance(time, float) else None):
            yield point


def names(log: LogFile) -> Iterator[str]:
    for row in _history(log):
        yield from (x for x in numeric_names(row) if not x.startswith("_") and "/_" not in x)


def _history(log: LogFile) -> Iterator[dict[str, object]]:
    for data in _records(log):
        try:
            history = _Record.FromString(data).history
            row: dict[str, object] = {"_step": history.step.num} if history.HasField("step") else {}
            for item in history.item:
                for field, value in item.ListFields():
                    if not field.name.endswith("key"):
                        name = "/".join(item.nested_key) or item.key
                        row[name] = json.loads(value) if field.name.endswith("json") else value
        except (DecodeError, ValueError) as error:
            raise Unreadable(f"a record of its history is damaged ({error})") from error
        if row:
            yield flattened(row)


def _records(log: LogFile) -> Iterator[bytes]:
    begun: bytearray | None = None
    for at, kind, data in _fragments(log):
        if kind in (_WHOLE, _FIRST):
            begun = bytearray() if at >= log.start else None
        if begun is None:
            continue
        begun += data
        if len(begun) > LARGEST_RECORD:
            begun = None
        elif kind in (_WHOLE, _LAST):
            yield bytes(begun)
            begun = None


def _fragments(log: LogFile) -> Iterator[tuple[int, int, bytes]]:
    """Where each begins, its kind and its data."""
    with log.path.open("rb") as file:
        if not _MAGIC.startswith(file.read(len(_MAGIC))):
            raise Unreadable("it is no run file of wandb")
        start = file.seek(log.start - log.start % _BLOCK)
        while block := file.read(_BLOCK):
            at = 0 if start else _HEADER.size
            while at + _HEADER.size <= len(block):
                checksum, length, kind = _HEADER.unpack_from(block, at)
                end = at + _HEADER.size + length
                if not (kind or length):  # the rest of the block is padding
                    break
                if checksum != zlib.crc32(block[at + _HEADER.size - 1 : end]):
                    if end < len(block) or (len(block) == _BLOCK and file.read(1)):
                        raise Unreadable(f"it is damaged at byte {start + at:,}")
                    return
                yield start + at, kind, block[at + _HEADER.size : end]
                at = end
            start += len(block)
