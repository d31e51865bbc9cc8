"""Noticing damaged files, in a built environment and in the cache that it is linked from."""

import base64
import hashlib
import os
import shutil
import time
from pathlib import Path
from typing import NamedTuple

from rlharness.errors import CannotRun
from rlharness.progress import Progress
from rlharness.stacks import uv
from rlharness.stacks.lockfile import Lock


class Inventory(NamedTuple):
    digest: str  # of every file's path and size
    newest: float  # the last time that any was written


def inventory(prefix: Path, leaving_out: str) -> Inventory:
    """Cheap enough for every run, since it reads no file. Bytecode does not count."""
    lines, newest, pending = [], 0.0, [str(prefix)]
    while pending:
        try:
            for entry in os.scandir(pending.pop()):
                if entry.is_dir(follow_symlinks=False):
                    pending += [entry.path] if entry.name != "__pycache__" else []
                elif entry.name != leaving_out and not entry.is_symlink():
                    status = entry.stat()
                    lines.append(f"{entry.path} {status.st_size}")
                    newest = max(newest, status.st_mtime)
        except OSError:
            return Inventory("unreadable", 0)
    return Inventory(hashlib.sha256(os.fsencode("\n".join(sorted(lines)))).hexdigest(), newest)


def install_intact(
    lock: Lock, prefix: Path, sources: uv.Sources, progress: Progress, *, copy: bool = False
) -> None:
    """uv trusts its cache, and an edit to a hard-linked file is an edit to the cache."""
    from rlharness.stacks.install import install

    for _ in range(2):
        begun = time.time()
        install(lock, prefix, sources, progress, copy=copy)
        if not (damaged := _damaged_packages(lock, prefix, cached_before=begun)):
            return
        progress(f"fetch {', '.join(damaged)} again, since the cached files are damaged")
        shutil.rmtree(prefix)
        uv.forget(damaged)
    raise CannotRun(
        "damaged-cache", f"the files of {', '.join(damaged)} stay damaged: run `rlharness clean`"
    )


def _damaged_packages(lock: Lock, prefix: Path, cached_before: float) -> list[str]:
    """Only files written after their package's metadata are read: uv unpacks that about last.

    What was unpacked just now has passed its hash, and some wheels misstate their own files.
    """
    from rlharness.stacks.owners import claims, is_importable

    site_packages = prefix / "lib" / f"python{lock.python_minor}" / "site-packages"
    patched = {patch.file for patch in lock.patches}
    damaged = set()
    for claim in claims(prefix, site_packages):
        is_cached = claim.digest and claim.unpacked < cached_before
        if is_cached and is_importable(claim.file) and claim.file not in patched:
            path = f"{site_packages}/{claim.file}"
            try:
                if os.stat(path).st_mtime > claim.unpacked and not _matches(path, claim.digest):  # noqa: PTH116
                    damaged.add(claim.owner)
            except OSError:
                damaged.add(claim.owner)
    return sorted(damaged)


def _matches(path: str, recorded: str) -> bool:
    algorithm, _, expected = recorded.partition("=")
    with Path(path).open("rb") as file:
        digest = hashlib.file_digest(file, algorithm).digest()
    return expected.rstrip("=") in (
        base64.urlsafe_b64encode(digest).decode().rstrip("="),
        digest.hex(),
    )
