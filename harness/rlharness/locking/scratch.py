"""An interpreter for a while, to resolve or to try something under."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rlharness.model.locks import CondaPackage
from rlharness.model.progress import Progress, silent
from rlharness.registries import conda
from rlharness.registries.uv import Sources, Uv
from rlharness.system import cache


@contextmanager
def scratch_uv(
    packages: Sequence[CondaPackage], platform: str, sources: Sources, progress: Progress = silent
) -> Iterator[Uv]:
    with cache.scratch_folder(progress) as scratch:
        conda.install(packages, scratch / "python", progress)
        yield Uv(scratch / "python/bin/python", platform, sources, scratch, progress)
