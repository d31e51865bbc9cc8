"""Stacks that no matrix lists, such as that of a uv.lock which a command line names."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from rlharness.locking.lockfiles import state
from rlharness.matrix.model import Matrix
from rlharness.model import names
from rlharness.model.stacks import Cuda, Stack
from rlharness.model.targets import Device, Target
from rlharness.packages.project_locks import is_project_lock, read_project_lock
from rlharness.system.cache import downloads_folder
from rlharness.system.files import digest_of
from rlharness.system.host import target_here


@dataclass(frozen=True, kw_only=True)
class UnlistedStack(Stack):
    """Its locks lie in the cache, so that nothing is written into the user's project."""

    def lock_path(self, target: Target | Device) -> Path:
        key = digest_of([self.folder, self.python, self.packages, self.locked])
        return downloads_folder() / "locked" / key / super().lock_path(target).name


def names_project_lock(matrix: Matrix, name: str) -> bool:
    return names.find(name, matrix.known_stacks) is None and is_project_lock(Path(name))


def stack_or_lock(matrix: Matrix, name: str, python: str | None = None) -> Stack:
    """The stack of this name, or that of a project's lock, which has the matrix's own smokes."""
    if not names_project_lock(matrix, name):
        return matrix.stack(name)
    path, folder = Path(name).expanduser(), matrix.folder if matrix.bundled else Path.cwd()
    lock, bundled = read_project_lock(path, folder), (matrix.bundled or matrix).smokes
    stack = UnlistedStack(
        id=stack_id(os.path.relpath(path)),
        python=lock.python_for(python),
        folder=folder,
        packages=lock.packages,
        locked=lock.locked,
        cuda=Cuda(),  # the lock names the builds, whatever the device
        smokes=[x for x, smoke in matrix.smokes.items() if smoke is not bundled.get(x)],
    )
    for target in map(target_here, stack.devices):
        if state(stack, target) == "stale":  # one of its folders has changed
            stack.lock_path(target).unlink(missing_ok=True)
    return stack


def stack_id(text: str) -> str:
    """An id that is as like the text as one can be."""
    return re.sub(r"[^\w.+]+", "-", text)[-80:].strip("-._+")
