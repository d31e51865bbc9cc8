"""Compiling each file once, for all the environments that link to it.

Only what a smoke imports is ever compiled, by Python itself. That bytecode is kept among the
downloads, under the inode and time of its source, so it outlives its environment.
"""

import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from rlharness.model.interpreter import Interpreter
from rlharness.model.progress import Progress
from rlharness.process.supervised import Supervised
from rlharness.system.cache import downloads_folder
from rlharness.system.files import digest_of, replace_file
from rlharness.system.seal import SEAL, entries_under

COMPILED = "__pycache__"  # in a prefix, it notes which imports have been compiled
_IMPORT_EACH = """
import sys
for name in sys.argv[1:]:
    try:
        __import__(name)
    except BaseException:
        pass
"""
_LONGEST_IMPORT = 300


def compile_imports(cached: Interpreter, modules: Sequence[str], progress: Progress) -> None:
    """Import these once, for their bytecode. Compiling every file would take six times as long."""
    note = cached.prefix / COMPILED / digest_of(modules)
    if not modules or note.exists() or not os.access(cached.prefix, os.W_OK):
        return
    deadline, command = time.monotonic() + _LONGEST_IMPORT, [str(cached.executable), "-I", "-c"]
    with tempfile.TemporaryDirectory(prefix="rlh-") as home:
        variables = cached.variables | {"HOME": home, "PATH": os.defpath, "JAX_PLATFORMS": "cpu"}
        with Supervised(
            [*command, _IMPORT_EACH, *modules], variables=variables, folder=Path(home), isolate=True
        ) as process:
            for _ in process.output():
                progress("compile the bytecode")
                if time.monotonic() > deadline:
                    process.stop()
    replace_file(note, "")


def keep_bytecode(prefix: Path) -> None:
    if not (prefix / SEAL).exists():  # half built, or so old that users' folders may link to it
        return
    try:
        (store := _store()).mkdir(exist_ok=True)
    except OSError:  # `clean` has freed the downloads, or the disk is full
        return
    for entry in _files(prefix / "lib", ".pyc"):
        module, _, ending = entry.name.partition(".")
        with suppress(OSError):
            source = Path(entry.path).parent.with_name(f"{module}.py").stat()
            if source.st_nlink > 1:
                os.link(entry.path, store / f"{source.st_ino} {source.st_mtime_ns} {ending}")


def adopt_bytecode(prefix: Path) -> None:
    by_inode = defaultdict(list)
    for name, kept in entries_under(_store()):
        if name.count(" ") == 2:
            by_inode[name.partition(" ")[0]].append(kept)
    for entry in _files(prefix / "lib", ".py") if by_inode else ():
        for kept in by_inode.get(str(entry.inode()), ()):
            _, written, ending = kept.name.split(" ", 2)
            with suppress(OSError):
                if str(entry.stat().st_mtime_ns) == written:
                    (folder := Path(entry.path).with_name("__pycache__")).mkdir(exist_ok=True)
                    os.link(kept, folder / f"{entry.name.removesuffix('.py')}.{ending}")


def _store() -> Path:
    return downloads_folder() / "compiled"


def _files(folder: Path, suffix: str) -> Iterator[os.DirEntry[str]]:
    return (entry for name, entry in entries_under(folder) if name.endswith(suffix))
