"""The cached environment of a lock: built once, and used only when whole."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from rlharness.files import replace_file
from rlharness.paths import cache_folder
from rlharness.progress import Progress, silent
from rlharness.stacks import cache
from rlharness.stacks.host import require_supported_platform
from rlharness.stacks.interpreter import LOADER_FOLDER, Interpreter
from rlharness.stacks.lockfile import Lock
from rlharness.stacks.uv import Sources

RECEIPT = "rlharness.json"


class Receipt(msgspec.Struct):
    """Written last: a folder without one is half built."""

    stack: str
    device: str
    prefix: str  # conda writes it into files, so a moved environment is built again
    python: str
    packages: dict[str, str]


def prefix_of(lock: Lock) -> Path:
    return cache_folder() / "envs" / lock.content_digest[:16]


def read_receipt(prefix: Path) -> Receipt | None:
    try:
        receipt = msgspec.json.decode((prefix / RECEIPT).read_bytes(), type=Receipt)
    except (OSError, msgspec.DecodeError):
        return None
    return receipt if receipt.prefix == str(prefix) else None


@contextmanager
def environment(lock: Lock, sources: Sources, progress: Progress = silent) -> Iterator[Interpreter]:
    """The lock's interpreter, safe from `rlharness clean` until the block ends."""
    require_supported_platform(lock.glibc)
    prefix = prefix_of(lock)
    name = prefix.name
    with cache.locked(cache.lock_file(name), "`rlharness clean`", progress, shared=True):
        if (receipt := read_receipt(prefix)) is None:
            with cache.locked(cache.lock_file(f"{name}.build"), "another build", progress):
                receipt = read_receipt(prefix) or _build(lock, prefix, sources, progress)
        yield Interpreter(
            executable=prefix / "bin" / "python",
            version=receipt.python,
            packages=receipt.packages,
            prefix=prefix,
            variables={"LD_LIBRARY_PATH": str(prefix / LOADER_FOLDER)},
        )


def _build(lock: Lock, prefix: Path, sources: Sources, progress: Progress) -> Receipt:
    from rlharness.stacks.install import install
    from rlharness.stacks.installed import inspect_interpreter

    shutil.rmtree(prefix, ignore_errors=True)
    try:
        install(lock, prefix, sources, progress)
        seen = inspect_interpreter(prefix, variables={})
    except BaseException:
        shutil.rmtree(prefix, ignore_errors=True)
        raise
    receipt = Receipt(lock.stack, lock.device, str(prefix), seen.version, seen.packages)
    replace_file(prefix / RECEIPT, msgspec.json.encode(receipt))
    return receipt
