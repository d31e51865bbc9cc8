"""One step of a search: a cell on a stack that is in no matrix."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import msgspec

from rlharness.cells.plan import Cell
from rlharness.cells.run import run_cell
from rlharness.environments.cached import prefix_of, read_receipt
from rlharness.environments.clean import free_environment
from rlharness.locking.lockfiles import store_lock
from rlharness.matrix.model import Matrix
from rlharness.model.errors import CannotRun
from rlharness.model.locks import Lock
from rlharness.model.progress import Progress, silent
from rlharness.model.results import CellResult
from rlharness.model.stacks import Smoke, Stack


class Prober(ExitStack):
    """Runs probes. Of the environments that it builds it keeps the latest, until its block ends.

    `work` takes the locks and the logs. A command runs in `project`.
    """

    def __init__(self, work: Path, project: Path, progress: Progress = silent) -> None:
        super().__init__()
        self.work, self.project, self.progress = work, project.absolute(), progress
        self._built: Lock | None = None
        self.callback(self._free)

    def run(self, stack: Stack, lock: Lock, smoke: Smoke, seed: int = 0) -> CellResult:
        """`lock` is what `resolve(stack)` gave. The result's `log` is relative to `work`.

        The outcome is `pass` or `fail`: a fault of this machine is raised, as it proves nothing.
        """
        stack = self._in_work_folder(stack)
        store_lock(stack, lock.target, lock)
        if self._built is None or prefix_of(self._built) != prefix_of(lock):
            self._free()
            # One that is there already belongs to a real stack, and stays.
            self._built = None if read_receipt(prefix_of(lock)) else lock
        matrix = Matrix(
            path=self.project / "matrix.toml",
            stacks={stack.id: stack},
            smokes={smoke.name: smoke},
            default_stack=stack.id,
            own_rules={},
            bundled=None,
        )
        cell = Cell(matrix=matrix, stack=stack, smoke=smoke, device=lock.device, seed=seed)
        result = run_cell(cell, self.work, progress=self.progress)
        if result.outcome == "not-run":
            raise CannotRun(result.reason or "system", result.detail or "a probe could not run")
        return result

    def _in_work_folder(self, stack: Stack) -> Stack:
        def anchored(links: list[str]) -> list[str]:
            return [x if "://" in x else str((stack.folder / x).absolute()) for x in links]

        packages, cuda = stack.packages, stack.cuda
        return replace(
            stack,
            folder=self.work,
            parent=None,
            expect={},
            packages=msgspec.structs.replace(packages, find_links=anchored(packages.find_links)),
            cuda=cuda and msgspec.structs.replace(cuda, find_links=anchored(cuda.find_links)),
        )

    def _free(self) -> None:
        if self._built:
            free_environment(self._built)
        self._built = None
