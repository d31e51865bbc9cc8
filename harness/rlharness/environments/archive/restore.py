"""Restore the environment in this archive:  python3 ARCHIVE DIR

It needs Python 3.7 or newer, and neither rlharness nor a network. If an old Python cannot run a
large archive, take this file out first:  unzip ARCHIVE restore.py; python3 restore.py ARCHIVE DIR
"""

from __future__ import annotations

import filecmp
import hashlib
import json
import os
import platform
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any

FORMAT = 1
MANIFEST = "manifest.json"
BASE, WHEELS = "base/", "wheels/"  # the interpreter with conda's packages; and all the others
PLACEHOLDER = "/rlharness-environment"  # stands for the folder, in the files of BASE
LONGEST_PATH = 250  # conda's binaries leave this much room for it
STAGE = ".rlharness/restoring"  # within the folder. All is made there, and moved up once whole
# pip, which ends when its standard input does: that is, when this script is killed.
PIP = """
import os, runpy, threading
threading.Thread(target=lambda: (os.read(0, 1), os._exit(1)), daemon=True).start()
runpy.run_module("pip", run_name="__main__", alter_sys=True)
"""
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, RuntimeError)


class Refused(Exception):
    """The archive, or the folder, cannot be used."""


def whole_path(folder: Path) -> Path:
    """The path to write into an environment. With `..`, it would depend on the current folder."""
    return folder.resolve() if ".." in folder.parts else folder.absolute()


def problem_with(prefix: str) -> str | None:
    # conda writes the path into Python's own source as it is, and PATH splits at colons.
    if set(prefix) & set("'\"\\:\n"):
        return f"Python cannot live in {prefix}: choose a path with no quote, \\ or :"
    if len(os.fsencode(prefix)) > LONGEST_PATH:
        return f"Python cannot live in {prefix}: choose a path of {LONGEST_PATH} bytes at most"
    return None


def relocated(content: bytes, old_prefix: str, new_prefix: str) -> bytes:
    """The file of an environment that has moved."""
    old, new = os.fsencode(old_prefix), os.fsencode(new_prefix)
    if b"\0" in content:  # each C string keeps its room, which conda has padded with NULs

        def padded(found: Any) -> bytes:
            text = bytes(found[1].replace(old, new))
            return text.ljust(len(found[0]), b"\0") if len(text) < len(found[0]) else found[0]

        return re.sub(b"(" + re.escape(old) + rb"[^\0]*)\0+", padded, content)
    # A first line cannot name an interpreter whose path is long, or holds a space.
    through_sh = rb"""#!/bin/sh\n'''exec' '\1'\2 "$0" "$@"\n' '''"""
    content = re.sub(rb"\A#!(" + re.escape(old) + rb"/bin/python\S*)(.*)", through_sh, content)
    return content.replace(old, new)


def sign(path: Path, content: bytes) -> None:
    """macOS runs no binary that was changed after it was signed."""
    if sys.platform == "darwin" and content.startswith(b"\xcf\xfa\xed\xfe"):
        subprocess.run(["/usr/bin/codesign", "--force", "--sign", "-", path], capture_output=True)


def sha256_of(file: Any) -> str:
    digest = hashlib.sha256()
    for chunk in iter(lambda: file.read(2**20), b""):
        digest.update(chunk)
    return digest.hexdigest()


def verified_manifest(archive: zipfile.ZipFile) -> dict[str, Any]:
    """Read every file, and write nothing."""
    manifest: dict[str, Any] = json.loads(archive.read(MANIFEST))
    if manifest["format"] != FORMAT:
        raise Refused("it is of a later format: upgrade rlharness, or run the archive with python3")
    links, names = manifest["links"], archive.namelist()
    targets = [os.path.normpath(PurePosixPath(name).parent / to) for name, to in links.items()]
    patched = [patch["file"] for patch in manifest["patches"]]
    for name in [*names, *links, *targets, *patched]:
        if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts:
            raise Refused(f"it holds a path outside its folder: {name!r}")
    for name in links:
        if any(str(parent) in links for parent in PurePosixPath(name).parents):
            raise Refused(f"it holds a path through a link, which may leave its folder: {name!r}")
    for name in sorted({*names, *manifest["files"]} - {MANIFEST}):
        if name not in manifest["files"] or name not in archive.NameToInfo:
            raise Refused(f"it is damaged: {name!r} is missing, or does not belong in it")
        with archive.open(name) as file:
            if sha256_of(file) != manifest["files"][name]:
                raise Refused(f"it is damaged: {name!r} does not match its hash")
    return manifest


def unpack_base(
    archive: zipfile.ZipFile, manifest: dict[str, Any], stage: Path, prefix: Path
) -> None:
    holding_prefix = set(manifest["holding_prefix"])
    for entry in archive.infolist():
        if entry.filename.startswith(BASE):
            name, content = entry.filename[len(BASE) :].lstrip("/"), archive.read(entry)
            if name in holding_prefix:
                content = relocated(content, PLACEHOLDER, str(prefix))
            (stage / name).parent.mkdir(parents=True, exist_ok=True)
            (stage / name).write_bytes(content)
            (stage / name).chmod(0o755 if entry.external_attr >> 16 & 0o100 else 0o644)
            if name in holding_prefix:
                sign(stage / name, content)
    for name, target in manifest["links"].items():  # last, so that nothing is written through one
        (stage / name).parent.mkdir(parents=True, exist_ok=True)
        (stage / name).symlink_to(target)
    for name in manifest["links"]:
        if stage.resolve() not in (stage / name).resolve().parents:
            raise Refused(f"it holds a link to a path outside its folder: {name!r}")


def install_wheels(archive: zipfile.ZipFile, stage: Path, prefix: Path) -> None:
    """With the archive's own interpreter and pip, which will always suit these wheels."""
    wheels = [name for name in archive.namelist() if name.startswith(WHEELS)]
    if not wheels:
        return
    reading, writing = os.pipe()
    lifeline, held = os.fdopen(reading), os.fdopen(writing, "w")
    with lifeline, held, tempfile.TemporaryDirectory(dir=stage) as scratch:
        archive.extractall(scratch, wheels)
        pins = ["==".join(PurePosixPath(name).name.split("-")[:2]) for name in wheels]
        pip = [f"{stage}/bin/python", "-I", "-B", "-c", PIP, "--isolated", "install", "--no-index"]
        options = ["--no-deps", "--no-compile", "--no-cache-dir", f"--find-links={WHEELS}"]
        done = subprocess.run(
            # The pip of the interpreter may have the version of the lock's, and other files.
            [*pip, *options, "--force-reinstall", "--", *pins],
            cwd=scratch,
            env={"PIP_CONFIG_FILE": os.devnull, "TMPDIR": scratch, "PATH": os.defpath},
            stdin=lifeline,
            capture_output=True,
        )
    if done.returncode:
        raise OSError(f"its wheels do not install: {done.stderr.decode(errors='replace')[-1000:]}")
    for script in (
        path for path in stage.glob("bin/*") if path.is_file() and not path.is_symlink()
    ):
        content = script.read_bytes()
        if content.startswith(b"#!") and os.fsencode(stage) in content:
            script.write_bytes(relocated(content, str(stage), str(prefix)))


def moves(source: Path, target: Path) -> Iterator[tuple[Path, Path]]:
    """The renamings that put the one's files into the other, and replace nothing there."""
    if not os.path.lexists(target):
        yield source, target
    elif source.is_symlink() or target.is_symlink():
        if not (source.is_symlink() and target.is_symlink()):
            raise Refused(f"{target} is in the way")
    elif source.is_dir() and target.is_dir():
        for entry in source.iterdir():
            yield from moves(entry, target / entry.name)
    elif not filecmp.cmp(source, target, shallow=False):
        raise Refused(f"{target} is in the way")


@contextmanager
def staging(prefix: Path) -> Iterator[Path]:
    """An empty folder that is this run's alone. What a killed run left in it is deleted."""
    import fcntl

    place = prefix / STAGE
    place.mkdir(parents=True, exist_ok=True)
    with (place / "lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Refused(f"another run is writing to {prefix}") from None
        except OSError:  # the file system has no locks
            pass
        try:
            shutil.rmtree(place / "files", ignore_errors=True)
            (place / "files").mkdir()
            yield place / "files"
        finally:
            shutil.rmtree(place, ignore_errors=True)


def restore(path: Path, prefix: Path) -> None:
    """Fill `prefix`, a whole path. Nothing appears there until the environment is whole."""
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = verified_manifest(archive)
            here = f"{platform.system()} {platform.machine()}"
            if manifest["system"] != here:
                raise Refused(f"it is for {manifest['system']}, and this is {here}")
            with staging(prefix) as stage:
                unpack_base(archive, manifest, stage, prefix)
                install_wheels(archive, stage, prefix)
                for patch in manifest["patches"]:
                    old, new = patch["old"].encode(), patch["new"].encode()
                    file = stage / patch["file"]
                    file.write_bytes(file.read_bytes().replace(old, new))
                for source, target in list(moves(stage, prefix)):
                    source.rename(target)
    except (*DAMAGE, AttributeError) as error:
        raise Refused(f"it is damaged, or is no archive of rlharness ({error})") from error


def main(arguments: list[str]) -> None:
    if zipfile.is_zipfile(arguments[0]):  # Python was given the archive itself
        arguments = ["", *arguments]
    if len(arguments) != 3:
        sys.exit(__doc__)
    path, prefix = Path(arguments[1]), whole_path(Path(arguments[2]))
    place, existed = prefix / STAGE, prefix.exists()
    is_taken = existed and not place.is_dir() and (prefix.is_file() or any(prefix.iterdir()))
    if problem_with(str(prefix)) or is_taken:
        sys.exit(problem_with(str(prefix)) or f"{prefix} exists and is not an empty folder")
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    try:
        restore(path, prefix)
    except (Refused, OSError, KeyboardInterrupt) as error:
        with suppress(OSError):
            if any(entry != place.parent for entry in prefix.iterdir()):
                # Beside the user's new files, this tells the next run that it may go on.
                place.mkdir(parents=True, exist_ok=True)
        for folder in [place.parent] if existed else [place.parent, prefix]:
            with suppress(OSError):
                folder.rmdir()
        sys.exit(f"{path} cannot be restored: {str(error) or 'interrupted'}")
    with suppress(OSError):
        place.parent.rmdir()
    print(f"It is ready. To use it, source {prefix}/bin/activate")


if __name__ == "__main__":
    main(sys.argv)
