"""An environment of the user's own, outside the cache, to activate and work in."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rlharness.environments.archive.restore import problem_with
from rlharness.environments.bytecode import COMPILED, compile_imports
from rlharness.environments.cached import RECEIPT, cached_environment
from rlharness.environments.clone import clone_environment
from rlharness.environments.furnish import furnish
from rlharness.environments.integrity import install_intact
from rlharness.model.errors import BadInput
from rlharness.model.locks import Lock
from rlharness.model.progress import Progress, silent
from rlharness.registries.uv import Sources
from rlharness.system.host import require_platform


def require_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"{folder} exists and is not an empty folder: choose another")
    if problem := problem_with(str(folder.absolute())):
        raise BadInput(problem)


def create_environment(
    lock: Lock, sources: Sources, folder: Path, progress: Progress = silent
) -> None:
    """Build a lock in `folder`. It shares no file with the cache, and is not kept there."""
    with filling(folder, lock) as prefix:
        install_intact(lock, prefix, sources, progress, copy=True)
        furnish(prefix, lock)


def create_from_cache(
    lock: Lock, sources: Sources, folder: Path, imports: Sequence[str], progress: Progress = silent
) -> None:
    """Clone the lock's cached environment to `folder`, with the bytecode that `imports` need."""
    with filling(folder, lock) as prefix, cached_environment(lock, sources, progress) as cached:
        compile_imports(cached, imports, progress)
        progress("copy the environment")
        clone_environment(cached.prefix, prefix, leaving_out={RECEIPT, COMPILED})
        furnish(prefix, lock)


@contextmanager
def filling(folder: Path, lock: Lock) -> Iterator[Path]:
    """The folder's whole path. If the block fails, the folder is left as it was found."""
    require_platform(lock.platform, lock.glibc)
    require_empty(folder)
    existed = folder.exists()
    try:
        yield folder.absolute()
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        if existed:
            folder.mkdir(exist_ok=True)
        raise
