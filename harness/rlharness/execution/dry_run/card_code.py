"""Which cards a build has code for, read from its binaries or from the names of its targets."""

import mmap
import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from rlharness.model.cards import CardCode, generation, in_order

_SECTION = b".nv_fatbin\0"
_CONTAINER = struct.pack("<IHH", 0xBA55ED50, 1, 16)  # a mark, a version, and the header's size
_ENTRY = struct.Struct("<H2xIQ12xI8xQ")  # kind, header's size, code's size, target, flags
_PTX, _KERNELS = 1, 2
_NOT_PORTABLE = 3 << 20  # built for one card (sm_90a) or one generation (sm_120f)


def code_of_targets(targets: Iterable[str]) -> CardCode:
    """From names such as `sm_90a`, which are kernels, and `compute_90`, which is PTX."""
    kernels, ptx = [], []
    for target in targets:
        if named := re.fullmatch(r"(sm|compute)_([1-9]\d?)(\d)([a-z]?)", target):
            kind, major, minor, suffix = named.groups()
            if kind == "sm":
                kernels.append(f"{major}.{minor}")
            elif not suffix:
                ptx.append(f"{major}.{minor}")
    return CardCode(kernels=in_order(kernels), ptx=min(ptx, key=float, default=None))


def code_in_files(paths: Iterable[Path]) -> CardCode:
    """Of one library's files together. It is empty if they hold none, or hide it."""
    entries = {entry for path in paths for entry in _entries(path)}
    kernels = code_of_targets(f"sm_{target}" for kind, target, _ in entries if kind == _KERNELS)
    # A library has the PTX of all its kernels only for its last generation. Older PTX is a stray.
    ptx = code_of_targets(
        f"compute_{target}"
        for kind, target, is_portable in entries
        if kind == _PTX and is_portable and target // 10 >= generation(kernels.newest or "0")
    )
    return CardCode(kernels=kernels.kernels, ptx=ptx.ptx)


def _entries(path: Path) -> Iterator[tuple[int, int, bool]]:
    """Only headers are read, so a library of a gigabyte costs milliseconds."""
    with (
        suppress(OSError, ValueError, IndexError, OverflowError, struct.error),
        path.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        place, section_end = _fatbin_section(data)
        while (place := data.find(_CONTAINER, place, section_end)) >= 0:
            (size,) = struct.unpack_from("<Q", data, place + len(_CONTAINER))
            place += 16
            container_end = min(place + size, section_end)
            while place < container_end:
                kind, header, code, target, flags = _ENTRY.unpack_from(data, place)
                yield kind, target, not flags & _NOT_PORTABLE
                place += max(header, _ENTRY.size) + code


def _fatbin_section(elf: mmap.mmap) -> tuple[int, int]:
    """Where it starts and ends. The range is empty if there is none."""
    if elf[:5] != b"\x7fELF\x02":
        return 0, 0
    table, step, count, names = struct.unpack_from("<40xQ10xHHH", elf)
    sections = [struct.unpack_from("<I20xQQ", elf, table + n * step) for n in range(count)]
    for name, start, size in sections:
        if elf[(at := sections[names][1] + name) : at + len(_SECTION)] == _SECTION:
            return start, start + size
    return 0, 0
