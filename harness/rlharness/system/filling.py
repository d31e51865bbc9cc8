"""What is made once and then belongs to the user: an environment's folder, or an archive.

Installers cannot list their files beforehand, so a folder has no ledger. A mark in it tells from
when until when it was being filled. Ours are the files that were last changed in that time, in
the places where an environment has files. The system sets that time, and no copy preserves it.
A writer that does know its files names them, which narrows that to just those.
"""

import logging
import os
import shutil
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from pathlib import Path

from rlharness.model.errors import BadInput
from rlharness.system.cache import try_lock
from rlharness.system.files import replace_file
from rlharness.system.output import BOOKKEEPING, KEPT, files_under, remove_empty_folders
from rlharness.system.seal import entries_under

logger = logging.getLogger(__name__)

_MARK = Path(BOOKKEEPING, "unfinished")
_PLACES = (
    *("bin", "sbin", "lib", "lib64", "libexec", "include", "share", "etc", "man", "ssl"),
    *("conda-meta", "compiler_compat", "*-conda*-linux-gnu", "CACHEDIR.TAG", "lock.toml"),
    *("pyvenv.cfg", ".lock", "tmp????????"),
)
_BEAT_SECONDS = 0.1
_TICK_SECONDS = 0.02  # files that change closer together may get the same time
_DOUBT_NS = 5 * 10**9  # how long after the last beat a killed run may still have been writing


def is_unfinished(folder: Path) -> bool:
    """Whether a run began to fill the folder, and has not finished."""
    return (folder / _MARK / "alive").exists() or (
        (folder / _MARK).exists() and not _places(folder)
    )


def is_fillable(folder: Path) -> bool:
    """Whether the folder is new, empty or unfinished."""
    if not folder.is_dir():
        return not os.path.lexists(folder)
    return is_unfinished(folder) or all(x.name == BOOKKEEPING for x in folder.iterdir())


def require_fillable(folder: Path) -> None:
    if not is_fillable(folder):
        raise BadInput(f"{folder} exists and is not an empty folder: choose another")


@contextmanager
def filling_folder(folder: Path, content: str) -> Iterator[None]:
    """Keep other runs out while the block puts an environment into `folder`.

    If the block fails, what it wrote is deleted. After a kill, the next run deletes it. Other
    files stay. `content` tells environments apart, as their lock's digest does.
    """
    require_fillable(folder)
    existed, lock = folder.exists(), folder / BOOKKEEPING / "lock"
    (folder / _MARK).mkdir(parents=True, exist_ok=True)  # first, since a kill may come at once
    with try_lock(lock) as free:
        if not free or not lock.exists():  # its last holder deletes it
            raise BadInput(f"another run is writing to {folder}: choose another folder")
        try:
            require_fillable(folder)
            with _filling(folder, content):
                yield
        finally:
            lock.unlink(missing_ok=True)
            # Beside the user's files the mark stays, so that the next run accepts the folder.
            if all(x.name == BOOKKEEPING for x in folder.glob("*")):
                shutil.rmtree(folder / _MARK, ignore_errors=True)
            if not is_unfinished(folder):
                remove_empty_folders(lock.parent)
            if not existed:
                with suppress(OSError):
                    folder.rmdir()


def expect_files(folder: Path, names: Iterable[str]) -> None:
    """Within `filling_folder`, name every file that is about to be written. No other is ours."""
    replace_file(folder / _MARK / "names", b"\0".join(map(os.fsencode, names)))


def stop_writing(folder: Path) -> None:
    """Within `filling_folder`, say that the environment is whole. Later changes are not ours."""
    time.sleep(_TICK_SECONDS)
    (folder / _MARK / "whole").touch()


def resume_writing(folder: Path) -> None:
    """Take back `stop_writing`, for a caller that has seen that nothing was changed since."""
    (folder / _MARK / "whole").rename(folder / _MARK / "mixed")  # it no longer has one content


@contextmanager
def _filling(folder: Path, content: str) -> Iterator[None]:
    mark, waiting = folder / _MARK, folder / KEPT / "waiting"
    if (mark / "alive").exists():
        is_same = (mark / "began").read_text("utf-8") == content and not (mark / "mixed").exists()
        doubtful_until = 0 if (mark / "whole").exists() else _changed(mark / "alive") + _DOUBT_NS
        for file in _remove_ours(folder):
            # A piece of another environment must not get into this one.
            may_return = is_same or _changed(file) > doubtful_until
            _move(file, (waiting if may_return else folder / KEPT) / file.relative_to(folder))
        _remove_empty_places(folder)
        (mark / "alive").unlink()
    try:
        for name in ("whole", "mixed", "names"):
            (mark / name).unlink(missing_ok=True)
        time.sleep(_TICK_SECONDS)
        replace_file(mark / "began", content)
        with _beating(mark / "alive"):
            yield
    except BaseException:
        if (mark / "alive").exists():
            _clean_up(folder)
        _remove_empty_places(folder)
        _bring_back(waiting, folder)
        raise
    # From this one step on, nothing in the folder is ours to delete.
    shutil.rmtree(mark.rename(mark.with_name(os.urandom(6).hex())))
    _bring_back(waiting, folder)
    if any(files_under(folder / KEPT)):
        logger.warning("note: older files that may hold your edits are in %s", folder / KEPT)


def _clean_up(folder: Path) -> None:
    """An installer's threads may write on for a moment, so this goes on until they are quiet."""
    left = None
    while set(_files_in_places(folder)) != left:
        time.sleep(_TICK_SECONDS)
        os.utime(folder / _MARK / "alive")
        left = set(_remove_ours(folder))
        time.sleep(_BEAT_SECONDS)


@contextmanager
def _beating(file: Path) -> Iterator[None]:
    """Touch the file while the block runs, so that its time tells when a kill came."""

    def beat() -> None:
        while not ended.wait(_BEAT_SECONDS):
            with suppress(OSError):
                os.utime(file)

    file.touch()
    ended, thread = threading.Event(), threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def _changed(path: Path) -> int:
    return path.lstat().st_ctime_ns


def _places(folder: Path) -> list[Path]:
    named = {name.partition("/")[0] for name in _expected(folder) or ()}
    return [
        path
        for path in folder.glob("*")
        if path.name in named or any(fnmatch(path.name, place) for place in _PLACES)
    ]


def _files_in_places(folder: Path) -> list[Path]:
    files = []
    for place in _places(folder):
        is_folder = place.is_dir() and not place.is_symlink()
        files += [Path(entry.path) for _, entry in entries_under(place)] if is_folder else [place]
    return files


def _expected(folder: Path) -> list[str] | None:
    listing = folder / _MARK / "names"
    return os.fsdecode(listing.read_bytes()).split("\0") if listing.exists() else None


def _remove_ours(folder: Path) -> list[Path]:
    """Returns the other files that lie among them."""
    mark = folder / _MARK
    began = _changed(mark / "began")
    ended = _changed(mark / ("whole" if (mark / "whole").exists() else "alive"))
    # All times are read first, since deleting a hard link changes that of its twin.
    times = {}
    for file in _files_in_places(folder):
        with suppress(FileNotFoundError):  # an installer's draft
            times[file] = _changed(file)
    ours = {file for file in times if began <= times[file] < ended}
    if (names := _expected(folder)) is not None:
        ours &= {folder / name for name in names}
    ours |= {x for x in times if x.name.endswith(".pyc") and x.parts[-2] == "__pycache__"}
    for file in (file for file in times if file in ours):  # folder by folder is faster
        file.unlink(missing_ok=True)
    return list(times.keys() - ours)


def _remove_empty_places(folder: Path) -> None:
    for place in _places(folder):
        remove_empty_folders(place)


def _move(file: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    while os.path.lexists(target):
        target = target.with_name(f"{target.name}~")
    file.rename(target)


def _bring_back(waiting: Path, folder: Path) -> None:
    """Return each file to its place, unless the new environment has one there."""
    for file in list(files_under(waiting)):
        name = file.relative_to(waiting)
        if not os.path.lexists(folder / name):
            _move(file, folder / name)
        elif _is_start_of(file, folder / name):
            file.unlink()
        else:
            _move(file, folder / KEPT / name)
    remove_empty_folders(waiting)


def _is_start_of(part: Path, whole: Path) -> bool:
    if part.is_symlink() or whole.is_symlink() or not whole.is_file():
        return part.is_symlink() and whole.is_symlink() and part.readlink() == whole.readlink()
    with part.open("rb") as short, whole.open("rb") as long:
        return all(x == long.read(len(x)) for x in iter(lambda: short.read(2**20), b""))


@contextmanager
def drafting(target: Path) -> Iterator[Path]:
    """A hidden file to write, which becomes `target` if the block ends well.

    It replaces nothing. A draft that a killed run left is taken over.
    """
    taken = BadInput(f"{target} exists: choose another name")
    if os.path.lexists(target):
        raise taken
    draft = target.with_name(f".{target.name[:200]}.draft")
    with try_lock(draft) as free:
        if not free or not draft.exists():
            raise BadInput(f"another run is writing {target}: choose another name")
        try:
            os.truncate(draft, 0)
            yield draft
            if os.path.lexists(target):
                raise taken
        except BaseException:
            draft.unlink(missing_ok=True)
            raise
        draft.rename(target)
