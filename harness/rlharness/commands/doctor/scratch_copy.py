"""A copy of any environment of the user's, in which packages can be replaced."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from operator import attrgetter
from pathlib import Path

from rlharness.environments.integrity import install_checked
from rlharness.model.errors import CannotRun
from rlharness.model.interpreter import Interpreter
from rlharness.model.progress import Progress
from rlharness.model.targets import uv_platform
from rlharness.registries.uv import Sources, Uv
from rlharness.system import cache

# Installers and Python replace such files whole, so a link cannot carry a change back.
_NEVER_EDITED = (".so", ".dylib", ".a", ".pyc", ".h", ".inc")
_stamp = attrgetter("st_size", "st_mtime_ns", "st_mode")


def copy_environment(original: Interpreter, folder: Path) -> None:
    """A virtual environment on the same Python, with a copy of each package that it can import.

    If the folder holds an earlier copy, only the packages' files that differ are copied again.
    """
    for entry in [*folder.glob("*"), *folder.glob("lib/*")]:
        if entry != folder / "lib" and not (entry / "site-packages").is_dir():
            _remove(entry)
    making = [str(original.executable), "-I", "-m", "venv", "--without-pip", str(folder)]
    if (done := subprocess.run(making, capture_output=True, text=True, check=False)).returncode:
        raise CannotRun("system", f"cannot copy {original.prefix}: {done.stdout}{done.stderr}")
    sources = [x for x in original.path if x.endswith(("site-packages", "dist-packages"))]
    _mirror(list(filter(os.path.isdir, sources)), str(next(folder.glob("lib/*/site-packages"))))
    # A conda package finds its libraries by a relative path.
    for library in original.prefix.glob("lib/*.[sd][oy]*"):
        (folder / "lib" / library.name).symlink_to(library)
    for program in original.executable.parent.iterdir():
        if not os.path.lexists(copy := folder / "bin" / program.name):
            _copy_program(program, copy, original.executable.parent)


def _mirror(sources: list[str], folder: str) -> None:
    """Make the folder hold just what the sources hold. Of two with one name, the first wins."""
    wanted = {entry.name: entry for source in reversed(sources) for entry in os.scandir(source)}
    kept = set()
    for entry in list(os.scandir(folder)):
        if entry.name in wanted and _is_current(entry, wanted[entry.name]):
            kept.add(entry.name)
        else:
            _remove(Path(entry))
    for name, entry in wanted.items():
        target = f"{folder}/{name}"
        if entry.is_dir():
            Path(target).mkdir(exist_ok=True)
            _mirror([entry.path], target)
        elif name not in kept and entry.is_file():
            _copy(entry.path, target)


def _is_current(copy: os.DirEntry[str], source: os.DirEntry[str]) -> bool:
    if copy.is_symlink() or not source.is_file():
        return not copy.is_symlink() and copy.is_dir() and source.is_dir()
    return _stamp(copy.stat()) == _stamp(source.stat())


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink()


def _copy(source: str, target: str) -> None:
    if source.endswith(_NEVER_EDITED) or ".so." in source[-16:]:
        with suppress(OSError):  # on another disk
            os.link(os.path.realpath(source), target)
            return
    shutil.copy2(source, target)


def _copy_program(program: Path, copy: Path, old_folder: Path) -> None:
    """A script that names the environment's Python gets the copy's. Any other is linked."""
    with suppress(OSError), program.open("rb") as file:
        start = file.read(1000)
        if start.startswith(b"#!") and bytes(old_folder / "python") in start:
            copy.write_bytes((start + file.read()).replace(bytes(old_folder), bytes(copy.parent)))
            copy.chmod(0o755)
            return
    copy.symlink_to(program)


def install_into(folder: Path, requirements: Sequence[str], progress: Progress) -> None:
    """As `pip install` would, with their dependencies. Raises BuildFailed or CannotRun."""
    with cache.scratch_folder(progress) as scratch:
        uv = Uv(folder / "bin" / "python", uv_platform(), Sources(Path.cwd()), scratch, progress)
        doing = "install " + " ".join(requirements)
        install_checked(
            lambda x: uv.run(doing, "install", *x, "--", *requirements), folder, progress
        )
