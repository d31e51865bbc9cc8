"""Reading the files that users hand us, and writing ours whole or not at all."""

import os
import threading
from pathlib import Path

from rlharness.errors import BadInput

MIB = 2**20


def decode(data: bytes, source: str) -> str:
    """Text with plain newlines, however it was saved."""
    from charset_normalizer import from_bytes

    text = from_bytes(data, threshold=1.0, cp_isolation=_ENCODINGS).best()
    if text is None:
        raise BadInput(f"{source} is not a text file")
    return str(text).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = (
                b"" if (large := os.fstat(file.fileno()).st_size > limit) else file.read(limit + 1)
            )
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from error
    if large or len(data) > limit:
        raise BadInput(f"{path} is larger than the limit of {limit // MIB} MiB")
    return data


def read_text(path: Path, limit: int = 4 * MIB) -> str:
    return decode(read_bytes(path, limit), str(path))


def replace_file(path: Path, content: str | bytes) -> None:
    """Readers see the old file or the new one. Other hard links to the old one keep it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}-{threading.get_ident()}")
    try:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
