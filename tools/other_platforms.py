"""Check the locks of a platform that this machine is not.

    python -m tools.other_platforms files PLATFORM          every file has its hash and processor
    python -m tools.other_platforms emulate STACK DIR QEMU  an aarch64 Python in DIR, run by QEMU

The second needs Debian's libc6-arm64-cross, and a `qemu-aarch64` of version 10, as in conda-forge's
qemu-execve-aarch64: jaxlib crashes version 7.2. Then use `smoke --python DIR/python`.
"""

import shlex
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

from rlharness import load_matrix
from rlharness.environments.install import install_packages
from rlharness.locking.lockfiles import stored_lock
from rlharness.model.locks import Lock
from rlharness.model.progress import silent
from rlharness.model.targets import PLATFORMS, Target
from rlharness.packages.locked_files import best_wheel, fetch_file, locked_among
from rlharness.registries import conda, indexes
from rlharness.registries.sources import Sources
from rlharness.registries.uv import Uv, places_of
from rlharness.system.cache import scratch_folder

# How a binary begins, by platform. A universal one of macOS lists its processors there.
_HEADERS = {
    "linux-x86_64": (b"\x7fELF", b"\x3e\x00"),
    "linux-aarch64": (b"\x7fELF", b"\xb7\x00"),
}


def is_for(platform: str, header: bytes) -> bool:
    if platform in _HEADERS:
        return (header[:4], header[18:20]) == _HEADERS[platform]
    is_universal = header.startswith(b"\xca\xfe\xba\xbe") and b"\x01\x00\x00\x0c" in header
    return is_universal or header.startswith(b"\xcf\xfa\xed\xfe\x0c\x00\x00\x01")


def files_of(lock: Lock) -> Iterator[tuple[str, list[str]]]:
    """The address of each file that an install would take, and the hashes that it may have."""
    for one in lock.conda:
        assert one.file.partition("/")[0] in ("noarch", PLATFORMS[lock.platform].conda_subdir)
        yield conda.channel().base_url + one.file, [one.sha256]
    places = places_of(Sources(Path()), silent)
    for package in lock.pypi:
        files = locked_among(indexes.files_of(package.name, places), package)
        file = files[0] if package.source else best_wheel(files, lock)
        assert file, f"{lock.stack} has no wheel of {package.pin}"
        yield file.url, package.sha256


def check_files(platform: str) -> None:
    stacks = load_matrix().stacks.values()
    locks = list(filter(None, (stored_lock(stack, Target(platform)) for stack in stacks)))
    files, binaries = dict(file for lock in locks for file in files_of(lock)), 0
    with tempfile.TemporaryDirectory() as scratch:
        for url, hashes in files.items():
            fetch_file(url, path := Path(scratch, "file"), hashes)
            if url.endswith(".whl"):
                with zipfile.ZipFile(path) as wheel:
                    for name in (x for x in wheel.namelist() if x.endswith((".so", ".dylib"))):
                        assert is_for(platform, wheel.open(name).read(64)), f"{url}: {name}"
                        binaries += 1
    print(f"{len(locks)} locks, {len(files)} files, and {binaries} binaries in their wheels: right")


def emulate(stack_id: str, folder: Path, qemu: str) -> None:
    stack = load_matrix().stack(stack_id)
    lock = stored_lock(stack, Target("linux-aarch64"))
    assert lock and not lock.patches
    with scratch_folder() as scratch:
        conda.install(lock.conda, folder, silent)
        uv = Uv(Path(sys.executable), lock.uv_platform, Sources.of(stack, "cpu"), scratch, silent)
        options = [f"--python-version={lock.python}", f"--target={lock.site_packages(folder)}"]
        install_packages(uv, lock.pypi, options)
    machine = ["-cpu", "cortex-a72", "-L", "/usr/aarch64-linux-gnu"]
    command = shlex.join([qemu, *machine, f"{folder}/bin/python"])
    (folder / "python").write_text(f'#!/bin/sh\nexec {command} "$@"\n', encoding="utf-8")
    (folder / "python").chmod(0o755)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["files", platform]:
            check_files(platform)
        case ["emulate", stack_id, folder, qemu]:
            emulate(stack_id, Path(folder).absolute(), qemu)
        case _:
            sys.exit(__doc__)
