"""Reading the files that users hand us, and writing ours whole or not at all."""

import codecs
import hashlib
import json
import os
from pathlib import Path
from urllib.parse import unquote, urlsplit

import msgspec

from rlharness.model.errors import BadInput

MIB = 2**20


def _as_on_windows(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("as-on-windows", _as_on_windows)


def decode(data: bytes) -> str:
    """Text with plain newlines, from UTF-8 or UTF-16. A stray byte is read as Windows-1252."""
    text = data.decode(json.detect_encoding(data), "as-on-windows")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            is_large = os.fstat(file.fileno()).st_size > limit
            data = b"" if is_large else file.read(limit + 1)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from error
    if is_large or len(data) > limit:
        raise BadInput(f"{path} is larger than the limit of {limit // MIB} MiB")
    return data


def read_text(path: Path, limit: int = 4 * MIB) -> str:
    return decode(read_bytes(path, limit))


def draft_beside(path: Path) -> Path:
    """A hidden name for what will become `path`. It is random, since nodes may share a folder."""
    return path.with_name(f".{path.name[:100]}.{os.urandom(6).hex()}")


def replace_file(path: Path, content: str | bytes, *, keep_mode: bool = False) -> None:
    """Write a file atomically. Other hard links to the old file keep the old content."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = draft_beside(path)
    try:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        if keep_mode and path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    except OSError as error:  # a full disk names no file, and the draft's name would not help
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        if os.path.lexists(draft):
            draft.unlink()


def create_file(path: Path, content: bytes) -> bool:
    """Write a file atomically, unless it exists. Returns whether it was written."""
    if is_new := not os.path.lexists(path):
        replace_file(path, content)
    return is_new


def bundled_folder() -> Path:
    """The folder of the matrix, locks and smokes that ship: in the wheel, or the checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "bundled" if (package / "bundled").is_dir() else package.parents[1]


def digest_of(value: object) -> str:
    """A short hash of anything that can be written as JSON."""
    return hashlib.sha256(msgspec.json.encode(value, order="sorted", enc_hook=ascii)).hexdigest()[
        :16
    ]


def file_digest(path: Path) -> str:
    try:
        if (status := path.stat()).st_size > MIB or not path.is_file():
            return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError:
        return "unreadable"


def is_remote(place: str) -> bool:
    return place.startswith(("http://", "https://"))


def local_path(place: str) -> Path:
    """The path of a `file:` URL, or of a plain path."""
    return Path(unquote(urlsplit(place).path) if place.startswith("file:") else place)
