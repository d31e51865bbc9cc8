"""An environment of the user's own, outside the cache. It shares no writable file with anything."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rlharness.environments.archive.restore import problem_with, whole_path
from rlharness.environments.bytecode import COMPILED, compile_imports
from rlharness.environments.cached import RECEIPT, cached_environment
from rlharness.environments.clean import bound_cache
from rlharness.environments.clone import copy_files, relocate
from rlharness.environments.drift import Baseline
from rlharness.environments.furnish import furnish, furnishings
from rlharness.environments.install import install
from rlharness.model.errors import BadInput
from rlharness.model.locks import Lock
from rlharness.model.progress import Progress, silent
from rlharness.registries.sources import Sources
from rlharness.system.filling import expect_files, filling_folder, require_fillable
from rlharness.system.host import require_platform
from rlharness.system.seal import SEAL, entries_under, file_digests, is_bytecode


def require_empty(folder: Path) -> None:
    require_fillable(folder)
    require_fit_path(folder)


def require_fit_path(folder: Path) -> None:
    if problem := problem_with(str(whole_path(folder))):
        raise BadInput(problem)


def create_environment(
    lock: Lock, sources: Sources, folder: Path, progress: Progress = silent
) -> None:
    """Build a lock in `folder`, without keeping the environment in the cache."""
    with filling(folder, lock) as prefix:
        build_in(lock, sources, prefix, progress)


def build_in(lock: Lock, sources: Sources, prefix: Path, progress: Progress) -> None:
    """As `create_environment`, for a caller that is filling the folder itself."""
    require_platform(lock.platform, lock.glibc)
    require_fit_path(prefix)
    install(lock, prefix, sources, progress, copy=True)
    furnish(prefix, lock)
    bound_cache(progress)


def create_from_cache(
    lock: Lock,
    sources: Sources,
    folder: Path,
    imports: Sequence[str],
    progress: Progress = silent,
    *,
    reflinks: bool = True,
) -> None:
    """Copy the lock's cached environment to `folder`, with the bytecode that `imports` need."""
    with filling(folder, lock) as prefix:
        expect_files(prefix, [])  # the build is long, and writes nothing here
        with cached_environment(lock, sources, progress) as cached:
            compile_imports(cached, imports, progress)
            names = list(_files_to_hand_over(cached.prefix))
            expect_files(prefix, [*names, *furnishings(cached.prefix, lock)])
            copy_files(cached.prefix, prefix, names, progress, reflinks=reflinks)
        baseline = Baseline.of(prefix)
        moved = relocate(prefix, baseline.with_path, str(cached.prefix), str(prefix))
        baseline.files |= file_digests(prefix, moved)
        baseline.write(prefix)
        furnish(prefix, lock)


def _files_to_hand_over(cached: Path) -> Iterable[str]:
    ours = (RECEIPT, SEAL, f".{SEAL}", f"{COMPILED}/")
    for name, _ in entries_under(cached):
        is_draft = is_bytecode(name) and not name.endswith(".pyc")  # a run is writing it
        if not (name.startswith(ours) or is_draft):
            yield name


@contextmanager
def filling(folder: Path, lock: Lock) -> Iterator[Path]:
    """The folder's whole path. If the block fails, what it wrote there is deleted."""
    require_platform(lock.platform, lock.glibc)
    require_empty(folder)
    with filling_folder(folder, lock.sha256):
        yield whole_path(folder)
