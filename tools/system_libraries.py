"""List the shared libraries that a stack's lock expects the system to have.

    python tools/system_libraries.py [--device cuda] [--every] [STACK...]

It builds each stack, or all of them, in the cache and reads every ELF file's DT_NEEDED entries. It
exits 1 if one is in neither the environment nor the tables below. A library that is opened by
name at run time (dlopen, ctypes) has no such entry: only running a smoke in the image finds those.
"""

import argparse
import sys
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from elftools.elf.dynamic import DynamicSegment
from elftools.elf.elffile import ELFFile

from rlharness import load_matrix
from rlharness.environments.cached import cached_environment
from rlharness.locking.lockfiles import current_lock
from rlharness.model.errors import HarnessError
from rlharness.model.stacks import Stack
from rlharness.model.targets import Device, Target
from rlharness.registries.sources import Sources

MATRIX = Path(__file__).parents[1] / "matrix.toml"

GLIBC = {
    *("ld-linux-x86-64.so.2", "libc.so.6", "libdl.so.2", "libm.so.6", "libmvec.so.1"),
    *("libpthread.so.0", "libresolv.so.2", "librt.so.1", "libutil.so.1"),
}
NVIDIA_DRIVER = {"libcuda.so.1", "libnvidia-ml.so.1"}

# The files that need them, the libraries, and why no smoke suffers.
HARMLESS = [
    (
        "*",
        ["libstdc++.so.6", "libgcc_s.so.1", "libz.so.1"],
        "manylinux lets wheels rely on these, and apt needs them, so the images have them",
    ),
    ("lib/libtk8.6.so", ["libX11.so.6"], "tkinter draws windows, and no smoke opens one"),
    ("lib/*/lib-dynload/_crypt.*", ["libcrypt.so.1"], "Unix passwords, which no smoke reads"),
    ("pygame/scrap.*", ["libX11.so.6"], "the clipboard; pygame goes on without it"),
    (
        "pygame.libs/libfluidsynth-*",
        ["libglib-2.0.so.0", "libgthread-2.0.so.0"],
        "sound; pygame goes on without its mixer",
    ),
    (
        "nvidia/nvshmem/lib/nvshmem_*",
        [
            *("libfabric.so.1", "libmlx5.so.1", "libmpi.so.40", "liboshmem.so.40"),
            *("libpmix.so.2", "libucp.so.0", "libucs.so.0"),
        ],
        "plugins for jobs that span machines; a smoke uses one GPU",
    ),
]


class Need(NamedTuple):
    file: str  # from site-packages, so that it starts with its package, or else from the prefix
    library: str

    @property
    def package(self) -> str:
        return self.file.partition("/")[0]

    @property
    def harmless_because(self) -> str | None:
        for files, libraries, reason in HARMLESS:
            if fnmatch(self.file, files) and self.library in libraries:
                return reason
        return None


def dynamic_entries(path: Path) -> tuple[list[str], list[str]]:
    """A file's DT_NEEDED libraries and DT_RUNPATH folders. Both are empty unless it is ELF."""
    with path.open("rb") as file:
        if file.read(4) != b"\x7fELF":
            return [], []
        segments = [s for s in ELFFile(file).iter_segments() if isinstance(s, DynamicSegment)]
        tags = [vars(tag) for segment in segments for tag in segment.iter_tags()]
    runpaths = [tag["runpath"] for tag in tags if "runpath" in tag]
    return (
        [tag["needed"] for tag in tags if "needed" in tag],
        [f.replace("$ORIGIN", str(path.parent)) for paths in runpaths for f in paths.split(":")],
    )


def system_needs(prefix: Path) -> Iterator[Need]:
    """What the files of an environment need, and neither it, glibc nor NVIDIA's driver has."""
    paths = sorted(path for path in prefix.rglob("*") if path.is_file())
    interpreters = prefix / "lib"
    # Packages load their own libraries in many ways, so these count wherever they lie.
    provided = GLIBC | NVIDIA_DRIVER | {path.name for path in paths if path.parent != interpreters}
    for path in paths:
        if path.is_symlink() or not (".so" in path.name or path.stat().st_mode & 0o111):
            continue
        name = path.relative_to(prefix).as_posix().split("site-packages/", 1)[-1]
        libraries, runpath = dynamic_entries(path)
        # A file inherits the interpreter's DT_RPATH only if it has no DT_RUNPATH.
        folders = runpath or [str(interpreters)]
        for library in libraries:
            if library not in provided and not any(Path(f, library).exists() for f in folders):
                yield Need(name, library)


def check(stack: Stack, device: Device, *, every: bool) -> bool:
    """Print the stack's needs by package, and return whether all are harmless."""
    with cached_environment(
        current_lock(stack, Target(device=device)), Sources.of(stack, device)
    ) as interpreter:
        needs = list(system_needs(interpreter.prefix))
    unexplained = [need for need in needs if not need.harmless_because]
    print(f"{stack.id} {device}: {len(unexplained)} of {len(needs)} needs are unexplained")
    for need in unexplained:
        print(f"  {need.file} needs {need.library}")
    if every:
        harmless = {(n.package, n.library, why) for n in needs if (why := n.harmless_because)}
        for package, library, why in sorted(harmless):
            print(f"  {package} needs {library}, which is harmless: {why}")
    return not unexplained


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("stacks", nargs="*", metavar="STACK", help="default: all of them")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--every", action="store_true", help="list the harmless needs too")
    options = parser.parse_args()
    matrix = load_matrix(MATRIX)
    names = options.stacks or [s.id for s in matrix.stacks.values() if options.device in s.devices]
    try:
        passed = [check(matrix.stack(name), options.device, every=options.every) for name in names]
    except HarnessError as error:
        parser.error(str(error))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
