"""Between a lock's packages and the rows of the pylock.toml that uv reads and writes."""

import os
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from rlharness.model.errors import BuildFailed
from rlharness.model.locks import PypiPackage
from rlharness.model.package_lists import VARIABLE, dotted
from rlharness.model.toml import toml_value
from rlharness.registries.uv import Uv
from rlharness.system.variables import expanded_where_set


def package_of(row: dict[str, Any], stack_id: str, uv: Uv) -> PypiPackage:
    """A lock's entry for one row of a pylock.toml that `uv` wrote."""
    package = PypiPackage(name=row["name"], version=row.get("version", "0"))
    if git := row.get("vcs"):
        inside = f"#subdirectory={git['subdirectory']}" if "subdirectory" in git else ""
        url = f"{uv.sources.as_locked('git+' + git['url'])}@{git['commit-id']}{inside}"
        revision = uv.sources.revision_as_written(git.get("requested-revision"))
        return replace(package, url=url, revision=revision, source=True)
    if folder := row.get("directory"):
        place = (uv.scratch / folder["path"]).resolve()
        path = dotted(os.path.relpath(place, uv.sources.folder.resolve()))
        editable = folder.get("editable", False)
        return replace(package, path=path, editable=editable, source=True)
    if archive := row.get("archive"):
        url = archive.get("url") or (uv.scratch / archive["path"]).resolve().as_uri()
        package = replace(package, url=uv.sources.as_locked(url))
        files, source = [archive], not url.partition("#")[0].endswith(".whl")
    else:
        files, source = row.get("wheels") or [row["sdist"]], not row.get("wheels")
    digests = {file.get("hashes", {}).get("sha256") for file in files}
    if None in digests:
        raise BuildFailed(f"{stack_id}: the source of {package.name} gives no sha256")
    return replace(package, sha256=sorted(digests), source=source)


def as_pylock(packages: Sequence[PypiPackage]) -> list[str]:
    rows = []
    for package in {package.name: package for package in packages if not package.path}.values():
        row: dict[str, Any] = {"name": package.name, "version": package.version}
        if package.url and package.is_git:
            url, _, commit = package.url.removeprefix("git+").partition("#")[0].rpartition("@")
            revision = {"requested-revision": package.revision} if package.revision else {}
            row["vcs"] = {"type": "git", "url": url, "commit-id": commit, **revision}
            if VARIABLE.search(expanded_where_set(str(row))):  # the stack no longer needs it
                continue
        rows.append(row)
    return ['lock-version = "1.0"', 'created-by = "rlharness"', f"packages = {toml_value(rows)}"]
