"""TensorBoard's event files, as PyTorch, tensorboardX and TensorFlow write them."""

import os
import struct
from collections.abc import Iterator
from typing import Any, BinaryIO

from google.protobuf.message import DecodeError
from google_crc32c import value as crc32c

from rlharness.logs.metrics.messages import message_class
from rlharness.logs.metrics.points import LARGEST_RECORD, LogFile, Point, Unreadable, Wanted

_Event = message_class(
    {
        "Event": {"wall_time": (1, "double"), "step": (2, "int64"), "summary": (5, "Summary")},
        "Summary": {"value": (1, "Value*")},
        "Value": {"tag": (1, "bytes"), "simple_value": (2, "float"), "tensor": (8, "Tensor")},
        "Tensor": {
            "dtype": (1, "int32"),
            "content": (4, "bytes"),
            "floats": (5, "float*"),
            "doubles": (6, "double*"),
            "ints": (7, "int32*"),
            "longs": (10, "int64*"),
        },
    }
)
_PACKING = {1: "<f", 2: "<d", 3: "<i", 9: "<q"}  # by TensorFlow's number for the dtype
_HEADER = struct.Struct("<QI")  # a record's length and a checksum of that. Its own ends it.


def points(log: LogFile, wanted: Wanted) -> Iterator[Point]:
    tag = wanted.name.encode()
    for event in _events(log, holding=tag):
        for value in event.summary.value:
            if value.tag == tag and (number := _scalar(value)) is not None:
                yield Point(event.step, number, event.wall_time or None)


def names(log: LogFile) -> Iterator[str]:
    for event in _events(log, holding=b""):
        for value in event.summary.value:
            if _scalar(value) is not None:
                yield value.tag.decode(errors="replace")


def _scalar(value: Any) -> float | None:
    """TensorFlow 2 writes a tensor of one number. None for text, images and histograms."""
    if value.HasField("simple_value"):
        return float(value.simple_value)
    tensor = value.tensor
    if (packing := _PACKING.get(tensor.dtype)) is None:
        return None
    if len(tensor.content) == struct.calcsize(packing):
        return float(struct.unpack(packing, tensor.content)[0])
    numbers = [*tensor.floats, *tensor.doubles, *tensor.ints, *tensor.longs]
    return float(numbers[0]) if len(numbers) == 1 else None


def _events(log: LogFile, holding: bytes) -> Iterator[Any]:
    with log.path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        at = file.seek(_next_record(file, log.start) if log.start else 0)
        while len(header := file.read(_HEADER.size)) == _HEADER.size:
            length, checksum = _HEADER.unpack(header)
            if checksum != _checksum(header[:8]):
                if _next_record(file, at) < size or not at:
                    raise _damaged(at)
                return
            if (end := at + _HEADER.size + length + 4) > size:
                return
            if length > LARGEST_RECORD:  # a video
                at = file.seek(end)
                continue
            data, ending = file.read(length), file.read(4)
            if int.from_bytes(ending, "little") != _checksum(data):
                if end < size:
                    raise _damaged(at)
            elif holding in data:
                try:
                    yield _Event.FromString(data)
                except DecodeError as error:
                    raise _damaged(at) from error
            at = end


def _damaged(at: int) -> Unreadable:
    return Unreadable(f"it is damaged at byte {at:,}" if at else "it is no TensorBoard event file")


def _checksum(data: bytes) -> int:
    crc: int = crc32c(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def _next_record(file: BinaryIO, start: int) -> int:
    """Where the first record at or after `start` begins, or else the end of the file."""
    file.seek(start)
    while len(chunk := file.read(2**16)) >= _HEADER.size:
        zeros = 3  # the upper half of a length is zero
        while (zeros := chunk.find(bytes(4), zeros + 1, len(chunk) - 4)) != -1:
            if _HEADER.unpack_from(chunk, zeros - 4)[1] == _checksum(chunk[zeros - 4 : zeros + 4]):
                return start + zeros - 4
        start = file.seek(start + len(chunk) - _HEADER.size + 1)
    return file.seek(0, os.SEEK_END)
