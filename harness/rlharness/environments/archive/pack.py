"""Writing an archive, and reading one back."""

import hashlib
import json
import os
import platform
import shutil
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from rlharness.environments.archive import restore
from rlharness.environments.archive.restore import BASE, MANIFEST, PLACEHOLDER, WHEELS
from rlharness.environments.archive.wheels import wheel_of
from rlharness.environments.cached import cached_environment
from rlharness.environments.drift import record_baseline
from rlharness.environments.existing import inspect_interpreter
from rlharness.environments.furnish import LOCK_FILE, furnish
from rlharness.environments.install import add_display_script
from rlharness.environments.standalone import filling
from rlharness.model.errors import BadInput, BuildFailed
from rlharness.model.interpreter import LOADER_FOLDER, Interpreter
from rlharness.model.locks import Lock, render_lock
from rlharness.model.progress import Progress
from rlharness.registries import conda
from rlharness.registries.sources import Sources
from rlharness.registries.uv import Uv
from rlharness.system import cache
from rlharness.system.files import MIB, decode
from rlharness.system.filling import drafting
from rlharness.system.privacy import shared_addresses
from rlharness.system.stored import parse_lock

# The rest of a conda record names this machine's cache and its mirror.
_KEPT_OF_RECORD = ("name", "version", "build", "build_number", "subdir", "depends", "files", "fn")
_KEPT_OF_PATH = ("_path", "path_type", "sha256", "size_in_bytes", "prefix_placeholder", "file_mode")


@dataclass
class _Writer:
    archive: zipfile.ZipFile
    files: dict[str, str] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)
    holding_prefix: list[str] = field(default_factory=list)

    def add(self, name: str, content: bytes, mode: int = 0o644) -> None:
        entry = zipfile.ZipInfo(name)
        entry.external_attr = mode << 16
        self.archive.writestr(entry, content, zipfile.ZIP_DEFLATED, compresslevel=3)
        self.files[name] = hashlib.sha256(content).hexdigest()

    def add_wheel(self, wheel: Path) -> None:
        self.archive.write(wheel, name := WHEELS + wheel.name)
        with wheel.open("rb") as file:
            self.files[name] = restore.sha256_of(file)

    def add_base(self, prefix: Path) -> None:
        for path in sorted(prefix.rglob("*")):
            name = path.relative_to(prefix).as_posix()
            if path.is_symlink():
                self.links[name] = str(path.readlink())
            elif path.is_file() and "__pycache__" not in path.parts:
                content = path.read_bytes()
                if path.match("conda-meta/*.json"):
                    content = _portable_record(content)
                elif os.fsencode(prefix) in content:
                    content = restore.relocated(content, str(prefix), PLACEHOLDER)
                    self.holding_prefix.append(name)
                self.add(BASE + name, content, path.stat().st_mode)


def _portable_record(content: bytes) -> bytes:
    """Its hashes tell later which files of the restored folder were edited."""
    record = json.loads(content)
    kept = {key: record[key] for key in _KEPT_OF_RECORD if key in record}
    paths = [
        {x: one[x] for x in _KEPT_OF_PATH if x in one} for one in record["paths_data"]["paths"]
    ]
    return json.dumps(kept | {"paths_data": {"paths_version": 1, "paths": paths}}).encode()


def pack(
    lock: Lock, sources: Sources, target: Path, results: bytes | None, progress: Progress
) -> None:
    """Write the archive. It appears only after a trial has restored the lock's packages from it."""
    if not target.absolute().parent.is_dir():
        raise BadInput(f"there is no folder {target.parent}")
    with (
        drafting(target) as draft,
        cached_environment(lock, sources, progress) as built,
        cache.scratch_folder(progress) as scratch,
    ):
        uv = Uv(built.executable, lock.uv_platform, sources, scratch, progress)
        with zipfile.ZipFile(draft, "w") as archive:
            _write(_Writer(archive), lock, built, uv, results)
        progress("restore the archive, as a test")
        unpack(draft, scratch / "trial")
        found = inspect_interpreter(scratch / "trial", variables={}).packages
        if lacking := built.packages.items() - found.items():
            raise BuildFailed(f"the archive does not restore {' '.join(min(lacking))}")


def shareable(lock: Lock) -> Lock:
    """The lock of an earlier release may have a token in an address."""
    urls = [one.url for one in lock.pypi if one.url]
    shared = shared_addresses([*lock.indexes, *lock.find_links, *urls], lock.indexes)
    return replace(
        lock,
        indexes=[shared[url] for url in lock.indexes],
        find_links=[shared[url] for url in lock.find_links],
        pypi=[replace(one, url=one.url and shared[one.url]) for one in lock.pypi],
    )


def _write(writer: _Writer, lock: Lock, built: Interpreter, uv: Uv, results: bytes | None) -> None:
    conda.install(lock.conda, base := uv.scratch / "base", uv.progress, copy=True)
    shutil.copytree(built.prefix / LOADER_FOLDER, base / LOADER_FOLDER, symlinks=True)
    add_display_script(base)
    furnish(base, shared := shareable(lock))
    uv.progress("pack the interpreter")
    writer.add_base(base)
    shutil.rmtree(base)
    rebuilt = []
    for package in lock.pypi:
        uv.progress(f"pack the wheels: {package.name}")
        wheel, is_original = wheel_of(package, lock, uv, uv.scratch)
        writer.add_wheel(wheel)
        rebuilt += [] if is_original else [wheel.name]
        wheel.unlink()
    writer.add(LOCK_FILE, render_lock(shared).encode())
    writer.add("restore.py", Path(restore.__file__).read_bytes())
    writer.add("__main__.py", b"import sys\n\nimport restore\n\nrestore.main(sys.argv)\n")
    if results:
        writer.add("results.json", results)
    manifest = {
        "format": restore.FORMAT,
        "system": f"{platform.system()} {platform.machine()}",
        "patches": [
            {"file": str(lock.site_packages(Path()) / one.file), "old": one.old, "new": one.new}
            for one in lock.patches
        ],
        "rebuilt_wheels": rebuilt,
        "holding_prefix": writer.holding_prefix,
        "links": writer.links,
        "files": writer.files,
    }
    writer.archive.writestr(MANIFEST, json.dumps(manifest, indent=0))


def unpack(path: Path, folder: Path) -> Lock:
    """Restore an archive in `folder`, with our own code and never the script in it."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open(LOCK_FILE) as file:
            lock = parse_lock(decode(file.read(4 * MIB)), f"the lock in {path}")
    except FileNotFoundError as error:
        raise BadInput(f"there is no file {path}") from error
    except (*restore.DAMAGE, OSError) as error:
        raise BadInput(f"{path} is damaged, or is no archive of rlharness ({error})") from error
    try:
        with filling(folder, lock) as prefix:
            restore.restore(path, prefix)
            record_baseline(prefix, lock)
    except restore.Refused as error:
        raise BadInput(f"{path} cannot be restored: {error}") from error
    return lock
