"""An environment for one short run, made of symbolic links to packages that are unpacked once.

It is made in milliseconds and keeps its bytecode, where a whole environment takes seconds. It has
no console scripts or patches, so it serves only our own probes.
"""

import filecmp
import os
import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from rlharness.environments.clean import bound_cache
from rlharness.environments.file_owners import owned_files, require_single_owners
from rlharness.environments.install import fill_loader_folder, install_packages
from rlharness.model.errors import TwoOwners
from rlharness.model.interpreter import LOADER_FOLDER, Interpreter
from rlharness.model.locks import Lock, PypiPackage
from rlharness.model.progress import Progress, silent
from rlharness.packages.installed import is_importable
from rlharness.registries import conda
from rlharness.registries.sources import Sources
from rlharness.registries.uv import Uv
from rlharness.system import cache
from rlharness.system.files import digest_of
from rlharness.system.host import require_platform
from rlharness.system.seal import SEAL, intact_copy, seal


@contextmanager
def linked_environment(
    lock: Lock, sources: Sources, progress: Progress = silent
) -> Iterator[Interpreter]:
    """The lock's interpreter, until the block ends."""
    assert not lock.patches
    require_platform(lock.platform, lock.glibc)
    bound_cache(progress)
    with cache.scratch_folder(progress) as scratch:
        base, prefix = conda.shared_prefix(lock.conda, progress), scratch / "env"
        found = {one.name: intact_copy(_stem(lock, one)) for one in lock.pypi}
        folders = {name: folder for name, (folder, _) in found.items()}
        if missing := [one for one in lock.pypi if not found[one.name][1]]:
            names = [one.name for one in lock.pypi]
            uv = Uv(base / "bin/python", lock.uv_platform, sources, scratch, progress, names)
            _unpack(missing, folders, uv)
        _merge(folders, lock.site_packages(prefix))
        (prefix / "bin").mkdir()
        (prefix / "bin/python").symlink_to(base / "bin/python")
        (prefix / "pyvenv.cfg").write_text(
            f"home = {base / 'bin'}\ninclude-system-site-packages = true\n", encoding="utf-8"
        )
        for library in base.glob("lib/libpython3*.so.*"):
            (prefix / "lib" / library.name).symlink_to(library)
        fill_loader_folder(prefix, lock.site_packages(prefix))
        yield Interpreter(
            executable=prefix / "bin/python",
            version=lock.python,
            packages=lock.versions,
            prefix=prefix,
            variables={"LD_LIBRARY_PATH": str(prefix / LOADER_FOLDER)},
        )


def _stem(lock: Lock, package: PypiPackage) -> Path:
    digest = digest_of([lock.python_minor, lock.glibc, package.hashed_pin])
    return cache.downloads_folder() / cache.UNPACKED / package.name / digest


def _unpack(packages: list[PypiPackage], folders: Mapping[str, Path], uv: Uv) -> None:
    """Install them in one call, and then give each a folder, which appears whole or not at all."""
    together, apart = uv.scratch / "together", uv.scratch / "apart"
    install_packages(uv, packages, [f"--target={together}"])
    require_single_owners(uv.scratch, together)
    for owner, file, *_ in owned_files(uv.scratch, together):
        if not file.startswith(".."):
            (link := apart / owner / file).parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError, FileExistsError):  # some wheels misstate their files
                link.hardlink_to(together / file)
    shutil.rmtree(together)  # before the seals, since this changes each file's ctime
    for package in packages:
        seal(apart / package.name)
        (folder := folders[package.name]).parent.mkdir(parents=True, exist_ok=True)
        try:
            (apart / package.name).rename(folder)
        except OSError:
            if not folder.exists():  # else another process was first
                raise


def _merge(folders: Mapping[str, Path], merged: Path, within: str = "") -> None:
    """Link to what these packages' folders hold. A folder that several have is merged in turn."""
    merged.mkdir(parents=True)
    by_name: dict[str, dict[str, Path]] = defaultdict(dict)
    for owner, folder in folders.items():
        for name in set(os.listdir(folder)) - {"__pycache__"}:  # noqa: PTH208
            if SEAL not in name:  # nor a draft of it
                by_name[name][owner] = folder / name
    for name, paths in by_name.items():
        (owner, first), *others = paths.items()
        if others and all(path.is_dir() for path in paths.values()):
            _merge(paths, merged / name, f"{within}{name}/")
            continue
        for other, path in others:
            if is_importable(file := within + name) and not filecmp.cmp(first, path):
                message = f"{owner} and {other} both own {file}"
                raise TwoOwners(message, packages=(owner, other), file=file)
        (merged / name).symlink_to(first)
