"""A pylock.toml (PEP 751). It needs each file's address, so the configured index is asked."""

import sys
import tomllib
from pathlib import Path
from typing import Any

from rlharness.environments.export.common import Export, missing_from_pypi_formats
from rlharness.model.errors import HashMismatch
from rlharness.model.locks import Lock, PypiPackage
from rlharness.model.progress import silent
from rlharness.model.toml import toml_value
from rlharness.registries.sources import Sources
from rlharness.registries.uv import Uv
from rlharness.system import cache
from rlharness.system.host import host_platform


def export(lock: Lock, sources: Sources) -> Export:
    from rlharness.registries import conda

    with cache.scratch_folder() as scratch:
        python = Path(sys.executable)
        # uv may build a source package to read its metadata.
        if any(package.source for package in lock.pypi) and lock.platform == host_platform():
            conda.install(lock.conda, scratch / "python", silent)
            python = scratch / "python/bin/python"
        uv = Uv(python, lock.uv_platform, sources, scratch, silent, list(lock.versions))
        pins = uv.file("pins.in", [package.pin for package in lock.pypi])
        uv.run(
            "find the packages' addresses",
            *("compile", pins.name, "--no-deps", "--generate-hashes", "--output-file=pylock.toml"),
            f"--python-version={lock.python}",
            "--index-strategy=unsafe-first-match",  # `_as_locked` keeps only the locked files
        )
        rows = tomllib.loads((scratch / "pylock.toml").read_text("utf-8")).get("packages", [])
        by_name = {row["name"]: row for row in rows}
        tables = [_as_locked(by_name[package.name], package, scratch) for package in lock.pypi]
    lines = [
        'lock-version = "1.0"',
        'created-by = "rlharness"',
        f'requires-python = "=={lock.python_minor}.*"',
        *([] if tables else ["packages = []"]),
    ]
    for table in tables:
        lines += ["", "[[packages]]", *(f"{key} = {toml_value(v)}" for key, v in table.items())]
    return Export(
        lock,
        sources,
        "uv pip install -r pylock.toml",
        "\n".join(lines) + "\n",
        missing_from_pypi_formats(lock),
    )


def _as_locked(row: dict[str, Any], package: PypiPackage, scratch: Path) -> dict[str, Any]:
    """A row of pylock.toml, with only the files whose hashes the lock holds."""

    def locked(files: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return [
            {"url": f.get("url") or (scratch / f["path"]).resolve().as_uri(), "hashes": f["hashes"]}
            for f in files
            if f.get("hashes", {}).get("sha256") in package.sha256
        ]

    table: dict[str, Any] = {"name": package.name, "version": package.version}
    if package.path:
        return {
            "name": package.name,
            "directory": {"path": package.path, "editable": package.editable},
        }
    if package.is_git:
        return table | {"vcs": row["vcs"]}
    if wheels := locked(row.get("wheels", [])):
        return table | {"wheels": wheels}
    for key in ("sdist", "archive"):
        if single := locked([row.get(key, {})]):
            return table | {key: single[0]}
    message = f"the index has no file of {package.pin} with the hash in the lock"
    raise HashMismatch(message, package=package.name)
