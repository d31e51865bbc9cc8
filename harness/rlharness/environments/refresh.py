"""`env` again: bringing a folder that exists to its lock, without losing the user's work in it."""

import os
import re
import shutil
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from rlharness.environments.archive.restore import whole_path
from rlharness.environments.cached import cached_environment
from rlharness.environments.clone import copy_files, relocate
from rlharness.environments.drift import Baseline, Difference, differences, packages_in
from rlharness.environments.furnish import (
    LOCK_FILE,
    PIP_SCRIPTS,
    furnish,
    furnished_prefix,
    move_activate,
)
from rlharness.environments.install import apply_patches, install_over, refill_loader_folder
from rlharness.environments.standalone import require_fit_path
from rlharness.model.errors import BadInput
from rlharness.model.locks import Lock, PypiPackage
from rlharness.model.progress import Progress
from rlharness.packages.installed import read_installed
from rlharness.registries.sources import Sources
from rlharness.system.cache import try_lock
from rlharness.system.filling import is_unfinished
from rlharness.system.host import require_platform
from rlharness.system.output import BOOKKEEPING, remove_empty_folders
from rlharness.system.seal import ABSENT, entries_under, file_digests
from rlharness.system.stored import read_lock

_STAGING = Path(BOOKKEEPING, "staging")


class Refreshed(NamedTuple):
    done: list[str]  # a line for each thing that was changed
    left: list[Difference]


@contextmanager
def holding(folder: Path) -> Iterator[Lock | None]:
    """The lock of the finished environment in the folder, if any. Other runs are then kept out."""
    is_ours = (folder / LOCK_FILE).is_file() and (folder / "conda-meta").is_dir()
    if not is_ours or is_unfinished(folder):
        yield None
        return
    with try_lock(turn := folder / BOOKKEEPING / "lock") as free:
        if not free or not turn.exists():  # its last holder deletes it
            raise BadInput(f"another run is writing to {folder}: wait until it has ended")
        try:
            yield read_lock(folder / LOCK_FILE)
        finally:
            turn.unlink(missing_ok=True)
            remove_empty_folders(turn.parent)


def refresh_environment(
    folder: Path, old: Lock, new: Lock, sources: Sources, progress: Progress
) -> Refreshed:
    """Put back what is lost, and move from the `old` lock to the `new`. The user's changes stay."""
    require_platform(new.platform, new.glibc)
    require_fit_path(prefix := whole_path(folder))
    if (old.conda, old.patches) != (new.conda, new.patches):
        raise BadInput(
            f"the Python or the patches of {new.stack} have changed since {folder} was made: "
            "choose a new folder"
        )
    added = [x for x in new.pypi if x not in old.pypi or _is_stale_project(x, prefix, new, sources)]
    removed = [one for one in old.pypi if one.name not in new.versions]
    changing = {one.name for one in (*added, *removed)}
    progress("compare the folder with its lock")
    found = differences(prefix, old)
    for edit in (one for one in found if one.kind == "edited" and one.package in changing):
        raise BadInput(
            f"{edit}, and this would replace them: "
            f"move those files out of {folder}, and run this again"
        )
    done = [*_unshare(prefix, old, progress), *_follow_move(prefix, old)]
    if broken := [x for x in found if x.kind in ("missing", "lost") and x.package not in changing]:
        done += _restore(prefix, new, broken, sources, progress)
    for one in (x for x in found if x.kind == "unpatched" and x.package not in changing):
        apply_patches(new, prefix, only=one.files)
        done.append(f"repaired: {one}")
    if changing:
        install_over(new, prefix, added, removed, sources, progress)
        done += [*(f"added {x.pin}" for x in added), *(f"removed {x.pin}" for x in removed)]
    refill_loader_folder(prefix, new)
    furnish(prefix, new)
    return Refreshed(done, differences(prefix, new) if done else found)


def _is_stale_project(package: PypiPackage, prefix: Path, lock: Lock, sources: Sources) -> bool:
    """A project's copy is always made again. An editable one is, if its folder has moved."""
    if not (package.path and package.editable):
        return bool(package.path)
    installed = read_installed([str(lock.site_packages(prefix))]).get(package.name)
    return not installed or installed.folder != (sources.folder / package.path).resolve()


def _unshare(prefix: Path, lock: Lock, progress: Progress) -> Iterator[str]:
    """Give the folder its own copy of each hard-linked file, as that file now is."""
    places = {file.partition("/")[0] for one in packages_in(prefix, lock) for file in one.files}
    shared = []
    for name, entry in (
        x for place in (places | {"conda-meta"}) - {".."} for x in entries_under(prefix, place)
    ):
        if stat.S_ISREG((status := entry.stat(follow_symlinks=False)).st_mode):
            if status.st_nlink > 1:
                shared.append(name)
            elif not status.st_mode & stat.S_IWUSR:  # it was shared until the cache was emptied
                Path(entry).chmod(status.st_mode | stat.S_IWUSR)
    if shared:
        with _replacing(prefix, shared) as staging:
            copy_files(prefix, staging, shared, progress)
        yield f"copied {len(shared):,} files that were shared with other folders"
    (prefix / "shared-files.txt").unlink(missing_ok=True)  # the list of them, in an old folder


def _follow_move(prefix: Path, lock: Lock) -> Iterator[str]:
    if (was := furnished_prefix(prefix)) is None or was.resolve() == prefix.resolve():
        return
    baseline = Baseline.of(prefix)
    names = {f"bin/{name.format(lock.python_minor)}" for name in PIP_SCRIPTS}
    for package in packages_in(prefix, lock):
        # The records in an archive do not say which of conda's files hold the path.
        is_unsaid = package.conda_file and not any(package.files.values())
        names.update(package.files if is_unsaid else package.with_path)
    before = file_digests(prefix, list(names & baseline.files.keys()))
    relocate(prefix, names, str(was), str(prefix))
    baseline.files |= file_digests(prefix, [x for x in before if before[x] == baseline.files[x]])
    baseline.write(prefix)
    move_activate(prefix, was)  # last, so that a run that is killed is done again
    yield f"repaired: the folder was moved from {was}"


def _restore(
    prefix: Path, lock: Lock, broken: list[Difference], sources: Sources, progress: Progress
) -> Iterator[str]:
    """Copy just the absent files from the cache, so that edits to the others stay."""
    baseline, missing = Baseline.of(prefix), {x.package for x in broken if x.kind == "missing"}
    with cached_environment(lock, sources, progress) as cached:
        original, wanted = Baseline.of(cached.prefix), {x for one in broken for x in one.files}
        for package in (x for x in packages_in(cached.prefix, lock) if x.name in missing):
            wanted.update(package.files)
            if package.conda_file:
                stem = re.sub(r"\.(conda|tar\.bz2)$", "", package.conda_file)
                wanted.add(f"conda-meta/{stem}.json")
            else:
                baseline.builds[package.name] = package.build
        never_there = {name for name in wanted if original.files.get(name) == ABSENT}
        names = [
            name
            for name in sorted(wanted)
            if os.path.lexists(cached.prefix / name) and not os.path.lexists(prefix / name)
        ]
        with _replacing(prefix, names) as staging:
            copy_files(cached.prefix, staging, names, progress)
            relocate(staging, set(names) & {*original.with_path}, str(cached.prefix), str(prefix))
            baseline.files |= dict.fromkeys(never_there, ABSENT) | file_digests(staging, names)
            baseline.write(prefix)
    for one in broken:
        if one.kind == "missing" or not set(one.files).isdisjoint(names):
            yield f"repaired: {one}"


@contextmanager
def _replacing(prefix: Path, names: Sequence[str]) -> Iterator[Path]:
    """A folder to make these files in. Each then takes its place whole, even if we are killed."""
    shutil.rmtree(staging := prefix / _STAGING, ignore_errors=True)
    try:
        yield staging
        for name in names:
            (prefix / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).replace(prefix / name)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
