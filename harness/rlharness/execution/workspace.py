"""Keeping apart the files that runs write in one project.

A run sees the project through an overlay, which holds what it writes. When the last of the runs
that were side by side has ended, their files are moved into the project. Where there can be no
overlay, runs that write in the project take turns.
"""

import filecmp
import itertools
import os
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from rlharness.execution.job import Evidence, Job
from rlharness.execution.record_accesses import stamp
from rlharness.model.progress import Progress
from rlharness.process.supervised import Supervised
from rlharness.system import output
from rlharness.system.cache import locked
from rlharness.system.files import digest_of, draft_beside
from rlharness.system.project_files import files_under

_TURNS = "runs that write in the project take turns, since"


@dataclass
class Workspace:
    """A run's view of its project."""

    project: Path
    overlay: Path | None = None  # a folder with the overlay's `upper` and `work`
    note: str | None = None
    is_alone: bool = True  # without an overlay: whether all that changes is this run's doing
    before: dict[str, str] = field(default_factory=dict)  # each file's stamp, by its name

    def written(self) -> dict[str, Path]:
        """The files that the run has written, by their names in the project."""
        if self.overlay:
            found = files_in(self.overlay / "upper")
            return {x: path for x, path in found.items() if not _is_copy(path, self.project / x)}
        return self.changed() if self.is_alone else {}

    def changed(self) -> dict[str, Path]:
        now = _project_files(self.project)
        return {name: path for name, path in now.items() if stamp(path) != self.before.get(name)}


def files_in(folder: Path) -> dict[str, Path]:
    """Plain files only. No link is followed."""
    paths = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return {
        x.relative_to(folder).as_posix(): x for x in paths if x.is_file() and not x.is_symlink()
    }


def _is_copy(path: Path, original: Path) -> bool:
    """An overlay copies a file as soon as it is opened for writing."""
    with suppress(OSError):
        ours, theirs = path.stat(), original.stat()
        return (ours.st_size, ours.st_mtime_ns) == (theirs.st_size, theirs.st_mtime_ns)
    return False


def _project_files(project: Path) -> dict[str, Path]:
    """A file that a link leads to as well has the name that stays when the link moves."""
    found = {}
    for path in files_under([project], project, hidden=True, most=sys.maxsize):
        real = Path(os.path.realpath(path))
        if os.path.isfile(real):  # noqa: PTH113
            name = real if real.is_relative_to(project) else path
            found[name.relative_to(project).as_posix()] = path
    return found


@contextmanager
def workspace_for(
    job: Job, evidence: Evidence, progress: Progress, *, is_shared: bool
) -> Iterator[Workspace]:
    """`is_shared` is False if the job has a copy of the project to itself."""
    if not job.smoke.is_kept_apart:
        yield Workspace(job.project, is_alone=False)
        return
    project = job.project.resolve()
    if not is_shared:
        yield _as_it_is(project)
    elif obstacle := _why_no_overlay(project):
        yield from _in_turn(job, project, evidence, progress, f"{_TURNS} {obstacle}")
    else:
        yield from _in_overlay(job, project, evidence)


def keep_out_folder(out: Path, kept: Path) -> None:
    """What a run left in its `{out}` takes the place of what the run before it did."""
    if not (out.is_dir() and any(out.iterdir())):
        return
    draft = draft_beside(kept)
    shutil.move(out, draft)  # the scratch folder may be on another disk
    output.remove_output(kept)
    output.set_aside(*output.files_under(kept))
    output.move_into_output(draft, kept)


def _as_it_is(project: Path) -> Workspace:
    return Workspace(project, before={x: stamp(p) for x, p in _project_files(project).items()})


_leave_the_project_alone: set[str] = set()


def _in_turn(
    job: Job, project: Path, evidence: Evidence, progress: Progress, note: str
) -> Iterator[Workspace]:
    """Once a run has written nothing in the project, its other seeds may run side by side."""
    key = digest_of([str(project), job.smoke, evidence.python, evidence.packages])
    lock = Path(tempfile.gettempdir(), f"rlharness-projects-{os.getuid()}", digest_of(str(project)))
    while True:
        is_alone = key not in _leave_the_project_alone
        with locked(lock, "another run in this project", progress, shared=not is_alone):
            if is_alone != (key not in _leave_the_project_alone):
                continue  # that was found out while it waited
            space = _as_it_is(project)
            space.is_alone, space.note = is_alone, note if is_alone else None
            yield space
            if space.changed():
                _leave_the_project_alone.discard(key)
            elif evidence.exit_code == 0 or evidence.reached_run_for:
                _leave_the_project_alone.add(key)
            return


def _why_no_overlay(project: Path) -> str | None:
    import psutil

    if os.environ.get("RLHARNESS_PORTABLE") or not _can_overlay(project):
        return "this system gives no overlay file system here"
    mounts = (Path(partition.mountpoint) for partition in psutil.disk_partitions(all=True))
    if inner := next((x for x in mounts if project in x.parents), None):
        return f"{inner.relative_to(project)} is a mount point"
    paths = files_under([project], project, hidden=True, most=sys.maxsize)
    for link in (path for path in paths if path.is_symlink() and path.is_dir()):
        if not (link.resolve().is_relative_to(project) or (link / "pyvenv.cfg").exists()):
            return f"{link.relative_to(project)} is a link that leads out of it"
    if user := os.geteuid():  # in a user namespace, only one's own files can be copied up
        for path in {project, *paths, *(path.parent for path in paths)}:
            with suppress(OSError):
                if ((status := path.lstat()).st_uid, status.st_gid) != (user, os.getegid()):
                    return f"{path.relative_to(project)} belongs to another user or group"
    return None


@cache
def _can_overlay(project: Path) -> bool:
    if sys.platform != "linux" or not os.access(project, os.W_OK):
        return False
    overlay = _new_overlay()
    try:
        os.setxattr(overlay, "user.rlharness", b"")  # an overlay notes deletions in these
        with Supervised(
            ["true"], variables={}, folder=project, overlay=(project, overlay)
        ) as process:
            return process.has_overlay
    except OSError:
        return False
    finally:
        _remove(overlay)


def _new_overlay() -> Path:
    overlay = Path(tempfile.mkdtemp(prefix="rlh-"))
    for name in ("upper", "work"):
        (overlay / name).mkdir()
    return overlay


def _remove(overlay: Path) -> None:
    with suppress(OSError):
        (overlay / "work/work").chmod(0o700)  # the kernel makes it with no permissions
    shutil.rmtree(overlay, ignore_errors=True)


@dataclass
class _Ended:
    """A run whose files are not yet in the project."""

    overlay: Path
    seed: int
    begun: int  # by the clock of files, in nanoseconds
    appended: dict[str, int]  # the files that it only added to, with their sizes before


@dataclass
class _Runs:
    """Those of this process, in one project."""

    mutex: threading.Lock = field(default_factory=threading.Lock)
    under_way: int = 0
    ended: list[_Ended] = field(default_factory=list)


_runs: dict[Path, _Runs] = {}


def _in_overlay(job: Job, project: Path, evidence: Evidence) -> Iterator[Workspace]:
    runs, space = _runs.setdefault(project, _Runs()), Workspace(project, overlay := _new_overlay())
    with runs.mutex:
        runs.under_way += 1
    ended = _Ended(overlay, job.seed, time.time_ns(), {})
    try:
        space.before = _as_it_is(project).before
        yield space
        for name in space.written():
            if evidence.accesses.only_appended(path := project / name):
                ended.appended[name] = path.stat().st_size if path.is_file() else 0
    finally:
        with runs.mutex:
            runs.under_way -= 1
            runs.ended.append(ended)
            moved: set[Path] = set()
            while runs.ended and not runs.under_way:
                _move_in(runs.ended.pop(0), project, moved)
            evidence.accesses.written |= moved  # or they would count as the user's edits


def _move_in(run: _Ended, project: Path, moved: set[Path]) -> None:
    """What the run deleted stays. If this fails, its files stay in the overlay's folder."""
    upper = run.overlay / "upper"
    for parent, folders, names in os.walk(upper):
        for path in (Path(parent, name) for name in (*folders, *names)):
            name = path.relative_to(upper).as_posix()
            target = project / name
            if path.is_symlink():
                if target.is_symlink() or not target.exists():
                    target.unlink(missing_ok=True)
                    target.symlink_to(path.readlink())
                    moved.add(target)
            elif path.is_dir():
                target.mkdir(exist_ok=True)
            elif path.is_file() and (target in moved or not _is_copy(path, target)):
                moved.add(_place(path, target, run, run.appended.get(name), target in moved))
    _remove(run.overlay)


def _place(path: Path, target: Path, run: _Ended, appended_at: int | None, is_taken: bool) -> Path:
    """What another run or the user has written meanwhile is kept, and this goes beside it."""
    if appended_at is not None and target.is_file():
        with path.open("rb") as ours, target.open("ab") as theirs:
            ours.seek(appended_at)
            shutil.copyfileobj(ours, theirs)
        return target
    if os.path.lexists(target) and "__pycache__" not in target.parts:
        is_newer = is_taken or target.lstat().st_ctime_ns > run.begun
        if target.is_dir() or (is_newer and not filecmp.cmp(path, target, shallow=False)):
            endings = (f".seed{run.seed}" + f"-{n}" * (n > 1) for n in itertools.count(1))
            others = (target.with_name(target.name + ending) for ending in endings)
            target = next(other for other in others if not os.path.lexists(other))
    draft = draft_beside(target)
    shutil.move(path, draft)
    draft.replace(target)
    return target
