"""Restore the environment in this archive:  python3 ARCHIVE DIR

It needs Python 3.7 or newer, and neither rlharness nor a network. If an old Python cannot run a
large archive, take this file out first:  unzip ARCHIVE restore.py; python3 restore.py ARCHIVE DIR
"""

from __future__ import annotations

import hashlib
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import Any

FORMAT = 1
MANIFEST = "manifest.json"
BASE, WHEELS = "base/", "wheels/"  # the interpreter with conda's packages; and all the others
PLACEHOLDER = "/rlharness-environment"  # stands for the folder, in the files of BASE
LONGEST_PATH = 250  # conda's binaries leave this much room for it
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, RuntimeError)


class Refused(Exception):
    """The archive, or the folder, cannot be used."""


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


def unpack_base(archive: zipfile.ZipFile, manifest: dict[str, Any], prefix: Path) -> None:
    holding_prefix = set(manifest["holding_prefix"])
    for entry in archive.infolist():
        if entry.filename.startswith(BASE):
            name, content = entry.filename[len(BASE) :].lstrip("/"), archive.read(entry)
            if name in holding_prefix:
                content = relocated(content, PLACEHOLDER, str(prefix))
            (prefix / name).parent.mkdir(parents=True, exist_ok=True)
            (prefix / name).write_bytes(content)
            (prefix / name).chmod(0o755 if entry.external_attr >> 16 & 0o100 else 0o644)
            if name in holding_prefix:
                sign(prefix / name, content)
    for name, target in manifest["links"].items():  # last, so that nothing is written through one
        (prefix / name).parent.mkdir(parents=True, exist_ok=True)
        (prefix / name).symlink_to(target)
    for name in manifest["links"]:
        if prefix.resolve() not in (prefix / name).resolve().parents:
            raise Refused(f"it holds a link to a path outside its folder: {name!r}")


def install_wheels(archive: zipfile.ZipFile, prefix: Path) -> None:
    """With the archive's own interpreter and pip, which will always suit these wheels."""
    wheels = [name for name in archive.namelist() if name.startswith(WHEELS)]
    if not wheels:
        return
    with tempfile.TemporaryDirectory(dir=prefix) as scratch:
        archive.extractall(scratch, wheels)
        pins = ["==".join(PurePosixPath(name).name.split("-")[:2]) for name in wheels]
        pip = [f"{prefix}/bin/python", "-I", "-m", "pip", "--isolated", "install", "--no-index"]
        options = ["--no-deps", "--no-compile", "--no-cache-dir", f"--find-links={WHEELS}"]
        done = subprocess.run(
            [*pip, *options, "--", *pins],
            cwd=scratch,
            env={"PIP_CONFIG_FILE": os.devnull, "TMPDIR": scratch, "PATH": os.defpath},
            capture_output=True,
        )
    if done.returncode:
        raise OSError(f"its wheels do not install: {done.stderr.decode(errors='replace')[-1000:]}")
    for script in (path for path in prefix.glob("bin/*") if not path.is_symlink()):
        content = script.read_bytes()
        if content.startswith(b"#!"):  # pip may have put a path with a space there
            script.write_bytes(relocated(content, str(prefix), str(prefix)))


def restore(path: Path, prefix: Path) -> None:
    """Fill `prefix`, a whole path. If this raises, the caller empties it again."""
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = verified_manifest(archive)
            here = f"{platform.system()} {platform.machine()}"
            if manifest["system"] != here:
                raise Refused(f"it is for {manifest['system']}, and this is {here}")
            unpack_base(archive, manifest, prefix)
            install_wheels(archive, prefix)
        for patch in manifest["patches"]:
            file = prefix / patch["file"]
            file.write_bytes(
                file.read_bytes().replace(patch["old"].encode(), patch["new"].encode())
            )
    except (*DAMAGE, AttributeError) as error:
        raise Refused(f"it is damaged, or is no archive of rlharness ({error})") from error


def main(arguments: list[str]) -> None:
    if zipfile.is_zipfile(arguments[0]):  # Python was given the archive itself
        arguments = ["", *arguments]
    if len(arguments) != 3:
        sys.exit(__doc__)
    path, prefix = Path(arguments[1]), Path(arguments[2]).absolute()
    if problem_with(str(prefix)) or (
        prefix.exists() and (prefix.is_file() or any(prefix.iterdir()))
    ):
        sys.exit(problem_with(str(prefix)) or f"{prefix} exists and is not an empty folder")
    try:
        restore(path, prefix)
    except (Refused, OSError) as error:
        shutil.rmtree(prefix, ignore_errors=True)
        sys.exit(f"{path} cannot be restored: {error}")
    print(f"It is ready. To use it, source {prefix}/bin/activate")


if __name__ == "__main__":
    main(sys.argv)
