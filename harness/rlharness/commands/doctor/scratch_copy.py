"""A copy of any environment of the user's, in which packages can be replaced."""

import os
import shutil
import stat
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from rlharness.environments.clone import copy_files
from rlharness.environments.integrity import install_checked
from rlharness.model.errors import CannotRun
from rlharness.model.interpreter import Interpreter
from rlharness.model.progress import Progress, silent
from rlharness.model.targets import uv_platform
from rlharness.registries.sources import Sources
from rlharness.registries.uv import Uv
from rlharness.system import cache


def copy_environment(original: Interpreter, folder: Path, progress: Progress = silent) -> None:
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
    site = next(folder.glob("lib/*/site-packages"))
    lacking = list(_clear(list(filter(os.path.isdir, sources)), site))
    for source in dict.fromkeys(sources):
        names = [name for place, name in lacking if place == source]
        copy_files(Path(source), site, names, progress, follow_links=True)
    # A conda package finds its libraries by a relative path.
    for library in original.prefix.glob("lib/*.[sd][oy]*"):
        (folder / "lib" / library.name).symlink_to(library)
    for program in original.executable.parent.iterdir():
        if not os.path.lexists(copy := folder / "bin" / program.name):
            _copy_program(program, copy, original.executable.parent)


def _clear(sources: list[str], site: Path, inside: str = "") -> Iterator[tuple[str, str]]:
    """Remove what differs from the sources, and yield each file to copy, after its source.

    Of two with one name, the first wins.
    """
    wanted = {x.name: (top, x) for top in reversed(sources) for x in os.scandir(f"{top}/{inside}")}
    kept = set()
    for entry in list(os.scandir(site / inside)):
        if entry.name in wanted and _is_current(entry, wanted[entry.name][1]):
            kept.add(entry.name)
        else:
            _remove(Path(entry))
    for name, (source, entry) in wanted.items():
        if entry.is_dir():
            (site / inside / name).mkdir(exist_ok=True)
            yield from _clear([source], site, f"{inside}{name}/")
        elif name not in kept and entry.is_file():
            yield source, inside + name


def _is_current(copy: os.DirEntry[str], source: os.DirEntry[str]) -> bool:
    if copy.is_symlink() or not source.is_file():
        return not copy.is_symlink() and copy.is_dir() and source.is_dir()
    return copy.is_file() and _stamp(copy) == _stamp(source)


def _stamp(file: os.DirEntry[str]) -> tuple[int, int, int]:
    """Bytecode does not keep its time in a copy, and Python checks it against its source."""
    status = file.stat()
    changed = 0 if "/__pycache__/" in file.path else status.st_mtime_ns
    return status.st_size, changed, status.st_mode & (stat.S_IRUSR | stat.S_IXUSR)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink()


def _copy_program(program: Path, copy: Path, old_folder: Path) -> None:
    """A script that names the environment's Python gets the copy's. Any other is linked."""
    with suppress(OSError), program.open("rb") as file:
        start = file.read(1000)
        if start.startswith(b"#!") and bytes(old_folder / "python") in start:
            copy.write_bytes((start + file.read()).replace(bytes(old_folder), bytes(copy.parent)))
            copy.chmod(0o755)
            return
    copy.symlink_to(program)


def install_into(
    folder: Path, requirements: Sequence[str], progress: Progress, wheels_only: Sequence[str] = ()
) -> None:
    """As `pip install` would, with their dependencies. Raises BuildFailed or CannotRun."""
    with cache.scratch_folder(progress) as scratch:
        uv = Uv(folder / "bin" / "python", uv_platform(), Sources(Path.cwd()), scratch, progress)
        doing = "install " + " ".join(requirements)
        arguments = [*(f"--only-binary={name}" for name in wheels_only), "--", *requirements]
        install_checked(lambda x: uv.run(doing, "install", *x, *arguments), folder, progress)
