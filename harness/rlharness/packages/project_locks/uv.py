"""uv.lock. uv says which packages are installed where, and the lock's rows add their files."""

import subprocess
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement

from rlharness.model.errors import BadInput
from rlharness.model.locks import toml_value
from rlharness.model.package_lists import dotted, package_name
from rlharness.packages.project_locks.pins import (
    LOCK_LIMIT,
    Pin,
    ProjectLock,
    Wanted,
    file_name,
    lock_of,
    sha256_in,
)
from rlharness.packages.pyproject import Pyproject, read_toml
from rlharness.system.files import local_path, read_text
from rlharness.system.mirrors import uv_variables
from rlharness.system.privacy import without_credentials

Row = dict[str, Any]
_ON_DISK = ("editable", "virtual", "directory", "path")


def read(path: Path, folder: Path, wanted: Wanted) -> ProjectLock:
    document, beside = read_toml(path), path.with_name("pyproject.toml")
    rows, manifest = document.get("package", []), document.get("manifest", {})
    if not rows:
        raise BadInput(f"{path} lists no package: write it again with `uv lock`")
    settings = Pyproject(beside).uv_settings() if beside.is_file() else {}
    root = next((row for row in rows if _place(row) == "."), None)
    members = [root] if root else [x for x in rows if x["name"] in manifest.get("members", ())]
    groups = {*manifest.get("dependency-groups", ())}
    groups.update(group for row in members for group in row.get("dev-dependencies", ()))
    extras = {extra for row in members for extra in row.get("optional-dependencies", ())}
    extras, chosen = wanted.among(extras, groups)
    usual = settings.get("default-groups", ["dev"])
    chosen |= groups if usual == "all" else groups.intersection(map(package_name, usual))
    options = [*(f"--extra={x}" for x in sorted(extras)), *(f"--group={x}" for x in sorted(chosen))]
    lines = _exported(path, read_text(path, LOCK_LIMIT), root and root["name"], *options)
    pins = []
    for line in lines:
        if not (found := list(_pins(line, rows, _flat_indexes(settings)))):
            raise BadInput(f"{path}: a stack cannot hold {without_credentials(line)!r}")
        pins += found
    lock = lock_of(path, folder, document.get("requires-python"), pins, rows)
    # These count once a package is added or moved, and the rest must be resolved with it.
    packages, overridden = lock.packages, {x["name"] for x in manifest.get("overrides", ())}
    overridden.update(name for name in manifest.get("excludes", ()) if isinstance(name, str))
    packages.overrides = [x for x in packages.requirements if package_name(x) in overridden]
    packages.exclude = sorted(overridden - {pin.name for pin in pins})
    tools = manifest.get("build-constraints", ())
    packages.build_constraints = [tool["name"] + tool.get("specifier", "") for tool in tools]
    lock.groups = wanted.groups_in(groups)
    return lock


@cache  # several stacks may include one lock
def _exported(path: Path, text: str, project: str | None, *options: str) -> list[str]:
    """uv is given a copy: it reads only UTF-8, and wants a project beside the lock."""
    from uv import find_uv_bin

    table = f'[project]\nname = {toml_value(project)}\nversion = "0"\n' if project else ""
    command = [find_uv_bin(), "export", "--frozen", "--offline", "--no-cache", "--no-config"]
    command += ["--color=never", "--no-hashes", "--no-annotate", "--no-header"]
    with tempfile.TemporaryDirectory(prefix="rlh-") as scratch:
        Path(scratch, "uv.lock").write_text(text, encoding="utf-8")
        Path(scratch, "pyproject.toml").write_text(f"{table}[tool.uv.workspace]\n", "utf-8")
        done = subprocess.run(
            [*command, "--no-default-groups", *([] if project else ["--all-packages"]), *options],
            cwd=scratch,
            env=uv_variables(),
            capture_output=True,
            encoding="utf-8",
            check=False,
        )
    if done.returncode:
        said = " ".join(done.stderr.replace(f"{scratch}/", "").removeprefix("error:").split())
        raise BadInput(f"uv cannot read {path}: {without_credentials(said)[:600]}")
    return [line for line in done.stdout.splitlines() if line.strip()]


def _place(row: Row) -> str | None:
    return next((dotted(row["source"][key]) for key in _ON_DISK if key in row["source"]), None)


def _flat_indexes(settings: dict[str, Any]) -> list[str]:
    """A lock spells a page of links as it does an index."""
    flat = [index["url"] for index in settings.get("index", ()) if index.get("format") == "flat"]
    return [url.rstrip("/") for url in (*settings.get("find-links", ()), *flat)]


def _pins(line: str, rows: list[Row], flat: list[str]) -> Iterator[Pin]:
    text, _, marker = line.removeprefix("-e ").partition(" ; ")
    if text.startswith((".", "/", "file:")):
        place = dotted(str(local_path(text)))
        for row in (row for row in rows if _place(row) == place):
            files = _files(row) or ({place: ""} if "path" in row["source"] else {})
            path, is_editable = str(local_path(text)), line.startswith("-e ")
            yield Pin(
                row["name"], row.get("version", ""), marker, "", path, is_editable, files=files
            )
        return
    asked = Requirement(text)
    for row in (row for row in rows if row["name"] == asked.name):
        source, pin = row["source"], Pin(row["name"], row["version"], marker, files=_files(row))
        origin = source.get("url") or source.get("git", "").partition("#")[2]  # or its commit
        if asked.url and origin and origin in asked.url:
            pin.url = asked.url
        elif (index := source.get("registry")) and text == f"{pin.name}=={pin.version}":
            is_flat = "://" not in index or index.endswith(".html") or index.rstrip("/") in flat
            pin.index, pin.find_links = ("", index) if is_flat else (index, "")
        else:
            continue
        yield pin


def _files(row: Row) -> dict[str, str]:
    # A file that was named by its address has only its hash here.
    entries = [*row.get("wheels", ()), *filter(None, [row.get("sdist")])]
    return {file_name(row["source"] | x): sha256_in(x.get("hash", "")) for x in entries}
