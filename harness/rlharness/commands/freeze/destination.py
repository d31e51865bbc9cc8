"""The frozen stack's entry, and the matrix that gets it. That is changed last, if all is well."""

import os
import re
import shutil
import tempfile
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from rlharness.commands.freeze.copies import BUILD_TAG
from rlharness.knowledge.rulebook import RULEBOOK, load_matrix
from rlharness.locking.local_files import KEPT_FILES, changed_files
from rlharness.locking.lockfiles import in_locking_order, state, store_lock
from rlharness.matrix.edit import preview, with_stack
from rlharness.matrix.entries import read_stacks
from rlharness.matrix.model import Matrix
from rlharness.matrix.read import FORMAT
from rlharness.model import names
from rlharness.model.errors import BadInput, CannotRun
from rlharness.model.locks import Lock
from rlharness.model.progress import Progress
from rlharness.model.stacks import Cuda, Packages, Stack
from rlharness.model.targets import DEFAULT_GLIBC, Target
from rlharness.packages.installed import sha256_of
from rlharness.registries.sources import Sources
from rlharness.system import cache
from rlharness.system.files import MIB, digest_of, read_bytes, read_text, replace_file
from rlharness.system.filling import drafting
from rlharness.system.stored import read_lock

_FORCE = "add --force to replace it, or give another --name"
_NEW = f"""\
format = {FORMAT}

# A smoke is a short run of your program, in this folder. Name it in the stack's `smokes`.
# [smokes.train]
# command = ["python", "train.py"]
# metric = {{ pattern = 'return: (\\S+)', at-least = 150 }}
""".encode()


@dataclass(frozen=True)
class Destination:
    path: Path
    stack_id: str
    force: bool
    platform: str

    @property
    def files(self) -> str:
        return f"lockfiles/{self.stack_id}{KEPT_FILES}"

    def checked_matrix(self) -> Matrix:
        """The matrix as it is now. Raises BadInput unless the stack may be written to it."""
        name, stack_id = self.path.name, self.stack_id
        list(read_stacks(stack_id, {}))  # it checks the id
        if not self.path.parent.is_dir():
            raise BadInput(f"there is no folder {self.path.parent} to write {name} in")
        for place in (self.path.parent, self.path):
            if place.exists() and not os.access(place, os.W_OK):
                raise CannotRun("system", f"{place} is read-only")
        matrix = (
            load_matrix(self.path)
            if os.path.lexists(self.path)
            else preview(self.path, _NEW, RULEBOOK)
        )
        taken = names.find(stack_id, matrix.known_stacks)
        if taken and taken not in matrix.stacks:
            raise BadInput(f"{taken} is a stack that comes with rlharness: give another --name")
        if taken and not self._is_written_out(taken):
            raise BadInput(f"{name} makes the stack {taken} from axes: give another --name")
        if taken and taken != stack_id:
            raise BadInput(f"{name} has a stack {taken}: give that very --name, or another")
        if taken and not self.force:
            raise BadInput(f"{name} already has a stack {taken}: {_FORCE}")
        return matrix

    def _is_written_out(self, stack_id: str) -> bool:
        document = tomllib.loads(read_text(self.path))
        return stack_id in document[names.find("stacks", document) or ""]

    def _content(self, keys: Mapping[str, Any]) -> bytes:
        old = read_bytes(self.path, 4 * MIB) if self.path.exists() else _NEW
        return with_stack(old, self.stack_id, keys)

    def stack_with(self, keys: Mapping[str, Any]) -> Stack:
        """The stack as it would be with these keys, and with those that it keeps."""
        return preview(self.path, self._content(keys), RULEBOOK).stacks[self.stack_id]

    def write(
        self, keys: Mapping[str, Any], lock: Lock, files: list[Path], progress: Progress
    ) -> list[Path]:
        """Write all or nothing. Returns the locks."""
        turn = cache.lock_file(f"matrix-{digest_of(str(self.path.resolve()))}")
        with (
            cache.locked(turn, "another freeze", progress),
            cache.scratch_folder(progress) as scratch,
            ExitStack() as undoable,
        ):
            old = self.checked_matrix().stacks.get(self.stack_id)  # it may have been edited since
            content = self._content(keys)
            stack = preview(self.path, content, RULEBOOK).stacks[self.stack_id]
            on_gpu = Target(self.platform, "cuda")
            targets = [lock.target, on_gpu] if keys.get("cuda") else [lock.target]
            for path in filter(os.path.lexists, map(stack.lock_path, targets)):
                # A freeze that was killed leaves this very lock, with no stack.
                found = _lock_at(path)
                if not (self.force or (found and found.content_digest == lock.content_digest)):
                    raise BadInput(f"lockfiles/{path.name} exists: {_FORCE}")
            copies, outdated = self._changes_to_files(stack, lock, files)
            if old and old.cuda and not stack.cuda:
                outdated.append(stack.lock_path(on_gpu))
            for copy, file in copies.items():
                undoable.enter_context(_undoable(copy, scratch))
                copy.unlink(missing_ok=True)
                with drafting(copy) as draft:
                    shutil.copyfile(file, draft)
            for path in outdated:
                undoable.enter_context(_undoable(path, scratch))
                path.unlink(missing_ok=True)
            for target in targets:
                undoable.enter_context(_undoable(stack.lock_path(target), scratch))
                store_lock(stack, target, replace(lock, device=target.device))
            undoable.enter_context(_undoable(self.path.resolve(), scratch))
            replace_file(self.path.resolve(), content, keep_mode=True)
        return [stack.lock_path(target) for target in targets]

    def _changes_to_files(
        self, stack: Stack, lock: Lock, files: list[Path]
    ) -> tuple[dict[Path, Path], list[Path]]:
        """The copies to write, each with its original, and those of an earlier freeze to delete."""
        folder, earlier = stack.folder / self.files, _lock_at(stack.lock_path(lock.target))
        locked = {digest for one in (earlier.pypi if earlier else []) for digest in one.sha256}
        wanted = {folder / file.name: file for file in files}
        copies = {x: file for x, file in wanted.items() if sha256_of(x) != sha256_of(file)}
        # An install could take these in place of the locked file of that release.
        rivals = [x for x in changed_files(lock, Sources.of(stack, "cpu")) if x.parent == folder]
        for path in (*copies, *rivals):
            if os.path.lexists(path) and sha256_of(path) not in locked:
                raise BadInput(
                    f"{self.files}/{path.name} is in the way, and the stack's lock does not have "
                    "it: move it elsewhere"
                )
        made = [x for x in folder.glob(f"*-{BUILD_TAG}-*.whl") if sha256_of(x) in locked]
        return copies, [path for path in dict.fromkeys([*rivals, *made]) if path not in wanted]

    def locks_left_behind(self) -> Iterator[str]:
        """Notes on its other locks, and on those of the stacks that extend it."""

        def descends(stack: Stack | None) -> bool:
            return stack is not None and (stack.id == self.stack_id or descends(stack.parent))

        matrix = load_matrix(self.path)
        ids = [stack.id for stack in matrix.stacks.values() if descends(stack)]
        for stack, target in in_locking_order(matrix, ids, writing=False):
            with suppress(BadInput):
                if (found := state(stack, target)) != "current":
                    name = stack.lock_path(target).name
                    yield f"lockfiles/{name} is {found}: run `rlharness lock`"


def _lock_at(path: Path) -> Lock | None:
    with suppress(BadInput):
        return read_lock(path)
    return None


@contextmanager
def _undoable(path: Path, scratch: Path) -> Iterator[None]:
    """If the block fails, put the file back as it was, and take away the folders made for it."""
    made = [folder for folder in path.parents if not folder.exists()]
    backup = Path(tempfile.mkdtemp(dir=scratch), path.name)
    if path.is_file():
        shutil.copy2(path, backup)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except BaseException:
        if not backup.exists():
            path.unlink(missing_ok=True)
        elif sha256_of(path) != sha256_of(backup):
            shutil.move(backup, path)
        for folder in made:
            with suppress(OSError):
                folder.rmdir()
        raise


# Left in place, these would bring in packages, or keep out some that the environment has.
_DROPPED = (
    *("extends", "as-of", "include", "groups", "constraints", "hashes", "no-default-index"),
    *("only-binary", "no-binary", "prefer-binary", "pre-releases", "only-final"),
    "as-of-packages",
)
_LISTS = ("requirements", "overrides", "exclude", "conda", "find-links", "indexes")
_DRIVERS = {11: 450, 12: 525, 13: 580}  # the oldest for each major version of CUDA
_CUDA = re.compile(
    r"jax-cuda(\d\d)-|cupy-cuda(\d\d)|\S+\+cu(?:da)?(\d\d)"
    r"|(?:nvidia-cuda-runtime(?:-cu\d+)?|cuda-version|cudatoolkit)==?(\d\d)\."
)


def stack_keys(python: str, glibc: str, packages: Packages, smokes: list[str]) -> dict[str, Any]:
    """`None` removes a key from a stack that is frozen again."""
    lists = msgspec.to_builtins(packages)
    return {
        **dict.fromkeys(_DROPPED),
        "python": python,
        "glibc": None if glibc == DEFAULT_GLIBC else glibc,
        "smokes": smokes,
        **{key: lists.get(key) for key in _LISTS},
    }


def cuda_keys(pins: Iterable[str], old: Cuda | None) -> dict[str, Any]:
    """A `cuda` table if the packages are built for a GPU. One that the user filled is kept."""
    if old and old != Cuda(driver=old.driver, smokes=old.smokes):
        return {}
    found = (match for pin in pins if (match := _CUDA.match(pin)))
    if not (majors := [int(match[match.lastindex or 0]) for match in found]):
        return {"cuda": None}
    driver = _DRIVERS[min(max(*majors, min(_DRIVERS)), max(_DRIVERS))]
    return {"cuda": {"driver": driver, **({"smokes": old.smokes} if old and old.smokes else {})}}


def glibc_for(minors: Iterable[int]) -> str:
    """The oldest that a stack can name, and on which builds for all these 2.x run."""
    needed = max(minors, default=0)
    return DEFAULT_GLIBC if needed <= int(DEFAULT_GLIBC[2:]) else f"2.{min(max(needed, 31), 40)}"


def smokes_for(
    matrix: Matrix, stack_id: str, asked: Sequence[str], modules: Sequence[str]
) -> list[str]:
    """The user's own smokes or, if there are none, the bundled ones whose imports are there."""
    if asked:
        return list(dict.fromkeys(names.choose(name, matrix.smokes, "smoke") for name in asked))
    bundled = matrix.bundled or matrix
    own = [name for name, smoke in matrix.smokes.items() if smoke != bundled.smokes.get(name)]
    if (old := matrix.stacks.get(stack_id)) and old.smokes:
        listed = {name for stack in matrix.stacks.values() for name in stack.smokes}
        return [*old.smokes, *(name for name in own if name not in listed)]
    return own or _that_fit(bundled, modules)


def _that_fit(bundled: Matrix, modules: Sequence[str]) -> list[str]:
    stacks = bundled.stacks
    passing = {name for one in stacks.values() for name in one.smokes if name not in one.expect}
    return [
        name
        for name, smoke in bundled.smokes.items()
        if name in passing and smoke.imports and set(smoke.imports) <= set(modules)
    ]
