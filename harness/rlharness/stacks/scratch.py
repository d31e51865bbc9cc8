"""An interpreter for a while, to resolve or to try something under."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rlharness.progress import Progress, silent
from rlharness.stacks import cache, conda
from rlharness.stacks.lockfile import CondaPackage
from rlharness.stacks.uv import Sources, Uv


@contextmanager
def scratch_uv(
    packages: Sequence[CondaPackage], glibc: str, sources: Sources, progress: Progress = silent
) -> Iterator[Uv]:
    with cache.workbench(progress) as scratch:
        conda.install(packages, scratch / "python", progress)
        yield Uv(scratch / "python/bin/python", glibc, sources, scratch, progress)
