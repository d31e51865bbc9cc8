"""The folder that a run's results, logs and reports go to.

A file there is replaced or deleted only if we wrote it, and only while it is as we left it. The
folder's ledger has a digest of each such file. It holds no times and no absolute paths, so it
stays true when the folder is committed or copied.
"""

import hashlib
import json
import logging
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from rlharness.model.errors import BadInput, CannotRun
from rlharness.system.cache import try_lock
from rlharness.system.files import MIB, create_file, replace_file

logger = logging.getLogger(__name__)

DEFAULT_OUT = Path("reports/local")
RUNS_FILES = ".out"  # ends the name of the folder, beside a log, that its run had as {out}
SAVED_CHECKPOINTS = ".saved"  # hidden, so that it is not taken for a part of the user's project
BOOKKEEPING = ".rlharness"  # in an output folder
KEPT = Path(BOOKKEEPING, "kept")  # files that were in the way, and may hold the user's work
REPORT_FILES = ("results.json", "index.html", "report.md", "junit.xml", "badges/all.svg")

_LEDGER = Path(BOOKKEEPING, "written.jsonl")
_UNFINISHED = "unfinished"  # in place of a digest, while a file is open
_LARGEST_HASHED = 64 * MIB
# How our files begin. A folder may have no ledger: CI artifacts, for one, leave hidden files out.
_OUR_BEGINNING = re.compile(
    rb'\A\s*\{\s*"format":\s*\d+,\s*"(shard|cells|a|package|revived)":'
    rb"|\A# Compatibility report\s"
    rb"| \xc2\xb7 rlharness</title>"
    rb'|<testsuites name="rlharness"'
    rb'|\A<svg [^>]*role="img">\s*<title>.*</title>\s*<clipPath id="round">'
    rb"|^\[rlharness\] ",
    re.MULTILINE,
)


@contextmanager
def claim_output(out: Path, names: Iterable[str] = ()) -> Iterator[None]:
    """Make the folder, and keep other runs out of it until the block ends.

    `names` are files that the run will write. If one is the user's, the run does not begin.
    """
    ledger, names = _Ledger(out), list(names)
    if out.exists() and not out.is_dir():
        raise BadInput(f"--out must be a folder, and {out} is a file")
    if not (out / BOOKKEEPING).exists():  # a folder that is refused gains nothing
        _Ledger(out).require_ours(names)
    _prepare(out)
    with try_lock(out / BOOKKEEPING / "lock") as free:
        if not free:
            raise BadInput(f"another run is writing to {out}: choose another folder with --out")
        ledger.require_ours(names)
        kept_before = set(files_under(out / KEPT))
        try:
            yield
        finally:
            with suppress(OSError):  # the long form says the same
                _Ledger(out).shorten()
            if set(files_under(out / KEPT)) - kept_before:
                logger.warning("note: older files that may hold your edits are in %s", out / KEPT)


def write_output(path: Path, content: str | bytes) -> None:
    """Write a file of a claimed folder, whole or not at all."""
    content = content.encode() if isinstance(content, str) else content
    if ledger := _ledger_of(path):
        ledger.make_way(path)
        ledger.add({path: _digest_of_content(content)})  # first, since a kill may come between
    replace_file(path, content)
    if len(content) > _LARGEST_HASHED:
        record_output(path)


@contextmanager
def writing_output(path: Path) -> Iterator[None]:
    """Free the name, and count the file that the block leaves there as ours."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if ledger := _ledger_of(path):
        ledger.make_way(path)
    path.unlink(missing_ok=True)  # never write through a link
    with changing_output(path):
        yield


@contextmanager
def changing_output(path: Path) -> Iterator[None]:
    """The block adds to a file of ours."""
    if ledger := _ledger_of(path):
        ledger.add({path: _UNFINISHED})
    try:
        yield
    finally:
        with suppress(OSError):  # it then counts as unfinished
            record_output(path)


@contextmanager
def open_output(path: Path) -> Iterator[BinaryIO]:
    """Write a file of a claimed folder bit by bit, as a log is."""
    with writing_output(path), path.open("xb") as file:
        yield file


def move_into_output(draft: Path, folder: Path) -> None:
    """Move the files under `draft` to the same names under `folder`, on the same disk."""
    moves = {folder / file.relative_to(draft): file for file in files_under(draft)}
    if ledger := _ledger_of(folder / draft.name):
        for target in moves:
            ledger.make_way(target)
        ledger.add({target: _digest(file) for target, file in moves.items()})
    for place, _, _ in os.walk(draft):
        (folder / Path(place).relative_to(draft)).mkdir(parents=True, exist_ok=True)
    for target, file in moves.items():
        file.replace(target)
    remove_empty_folders(draft)


def record_output(*paths: Path) -> None:
    """Note that we have just written these files, which lie in one claimed folder."""
    if paths and (ledger := _ledger_of(paths[0])):
        ledger.add({path: _digest(path) for path in paths})


def remove_output(path: Path) -> None:
    """Delete a file of ours, or ours in a folder. The user's stay where they are."""
    ledger = _ledger_of(path)
    for file in list(files_under(path)):
        if ledger is None or ledger.is_as_left(file):
            file.unlink()
        elif (file == path or ledger.knows(file)) and ledger.may_be_ours(file):
            ledger.set_aside(file)
    remove_empty_folders(path)


def set_aside(*paths: Path) -> None:
    """Move files of one claimed folder to its KEPT folder."""
    if paths and (ledger := _ledger_of(paths[0])):
        for path in paths:
            ledger.set_aside(path)


def is_ours(path: Path) -> bool:
    """Whether a run may take the file's name. Nothing is lost if it does."""
    ledger = _ledger_of(path) or _Ledger(path.parent)
    return os.path.lexists(path) and (ledger.is_as_left(path) or ledger.may_be_ours(path))


def not_ours(folder: Path, files: Iterable[Path]) -> list[Path]:
    """Those of the folder's files that we did not write, or that were changed since."""
    ledger = _Ledger(folder)
    return [
        file
        for file in files
        if not ledger.knows(file) or not (ledger.is_as_left(file) or ledger.may_be_ours(file))
    ]


def release_output(out: Path) -> None:
    """Forget what we wrote in a folder that is now the user's."""
    for path in (out / _LEDGER, out / BOOKKEEPING / "lock"):
        path.unlink(missing_ok=True)
    if not any(files_under(out / KEPT)):
        shutil.rmtree(out / BOOKKEEPING, ignore_errors=True)


def files_under(path: Path) -> Iterator[Path]:
    """All but the folders, at or below `path`. No link is followed."""
    if path.is_dir() and not path.is_symlink():
        for child in path.iterdir():
            yield from files_under(child)
    elif os.path.lexists(path):
        yield path


def remove_empty_folders(path: Path) -> None:
    for folder, _, _ in () if path.is_symlink() else os.walk(path, topdown=False):
        with suppress(OSError):
            Path(folder).rmdir()


def _prepare(out: Path) -> None:
    """Make the output folder. The default one is kept out of git."""
    try:
        create_file(out / BOOKKEEPING / ".gitignore", b"/lock\n/kept/\n")
        (out / _LEDGER).touch()
        if out.is_relative_to(DEFAULT_OUT):
            create_file(DEFAULT_OUT / ".gitignore", b"*\n")
    except OSError as error:
        raise CannotRun(
            "read-only", f"cannot write to {out}: {error.strerror}; choose a folder with --out"
        ) from error


class _Ledger:
    """One line of JSON for each write, with the file's name and its digest."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @cached_property
    def _digests(self) -> dict[str, list[str]]:
        digests = defaultdict(list)
        with suppress(FileNotFoundError, NotADirectoryError):
            for line in (self.folder / _LEDGER).read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # cut short, or a mark of a git conflict
                    name, digest = json.loads(line)
                    digests[str(name)].append(digest)
        return dict(digests)

    def _name(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix()

    def add(self, digests: dict[Path, str]) -> None:
        # The newline comes first, to end a line that was cut.
        lines = "".join(f"\n{json.dumps([self._name(x), digests[x]])}" for x in digests)
        with (self.folder / _LEDGER).open("ab") as file:
            file.write(lines.encode())

    def shorten(self) -> None:
        """Leave one line for each file that exists."""
        lines = []
        for name, digests in sorted(self._digests.items()):
            if os.path.lexists(path := self.folder / name):
                now = _digest(path) if len(digests) > 1 else None
                lines.append(json.dumps([name, now if now in digests else digests[-1]]) + "\n")
        replace_file(self.folder / _LEDGER, "".join(lines))

    def knows(self, path: Path) -> bool:
        return self._name(path) in self._digests

    def is_as_left(self, path: Path) -> bool:
        return self.knows(path) and _digest(path) in self._digests[self._name(path)]

    def may_be_ours(self, path: Path) -> bool:
        """Whether it seems ours, though nothing shows that nobody has edited it."""
        if path.is_symlink() or not path.is_file():
            return False
        digests = self._digests.get(name := self._name(path))
        if digests:  # git brings back a file that was set aside
            return digests[-1] == _UNFINISHED or self._aside(path).exists()
        with suppress(OSError), path.open("rb") as file:
            return bool(_OUR_BEGINNING.search(file.read(4096))) or (
                f'"log":"{name}"'.encode() in (self.folder / "results.json").read_bytes()
            )
        return False

    def require_ours(self, names: Iterable[str]) -> None:
        is_among_ours = is_ours(self.folder / "results.json")
        for name in names:
            path = self.folder / name
            if path.parent.is_file():
                raise BadInput(f"{path.parent} is a file: move it, or give another --out")
            # The log of a failed build bears no sign of ours, so its company must speak for it.
            if path.suffix == ".log" and not self.knows(path) and is_among_ours:
                continue
            if os.path.lexists(path) and not (self.is_as_left(path) or self.may_be_ours(path)):
                was_ours = self.knows(path)
                why = "changed after rlharness wrote it" if was_ours else "is not from rlharness"
                raise BadInput(
                    f"{path} {why}, and this run would replace it: "
                    "move or delete it, or give another --out"
                )

    def make_way(self, path: Path) -> None:
        """A run that has begun keeps both its results and the file that is in their way."""
        if os.path.lexists(path) and not self.is_as_left(path):
            self.set_aside(path)

    def set_aside(self, path: Path) -> None:
        (aside := self._aside(path)).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(path, aside)

    def _aside(self, path: Path) -> Path:
        mark = hashlib.sha256(_digest(path).encode()).hexdigest()[:8]
        return (self.folder / KEPT / self._name(path)).with_stem(f"{path.stem[:200]}.{mark}")


def _ledger_of(path: Path) -> _Ledger | None:
    """That of the nearest claimed folder. Scratch folders have none, and are wholly ours."""
    return next((_Ledger(x) for x in path.parents if os.access(x / _LEDGER, os.W_OK)), None)


def _digest(path: Path) -> str:
    if path.is_symlink():
        return f"link to {path.readlink()}"
    if (status := path.stat()).st_size <= _LARGEST_HASHED and path.is_file():
        with suppress(PermissionError):
            return _digest_of_content(path.read_bytes())
    return f"{status.st_size} bytes at {status.st_mtime_ns}"


def _digest_of_content(content: bytes) -> str:
    """Git and its hooks change the ends of lines and of files, which loses nobody's work."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n").rstrip(b"\n")).hexdigest()[:32]
