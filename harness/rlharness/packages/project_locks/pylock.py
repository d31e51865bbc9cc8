"""pylock.toml, the standard's lock (PEP 751)."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.utils import parse_sdist_filename, parse_wheel_filename

from rlharness.model.errors import BadInput
from rlharness.model.targets import PLATFORMS
from rlharness.packages.project_locks.pins import (
    PYTHONS,
    Pin,
    ProjectLock,
    Wanted,
    file_name,
    git_url,
    lock_of,
    marker_for,
    marker_given,
)
from rlharness.packages.pyproject import read_toml

_PYPIS_FILES = "https://files.pythonhosted.org/"


def read(path: Path, folder: Path, wanted: Wanted) -> ProjectLock:
    document = read_toml(path)
    if not str(version := document["lock-version"]).startswith("1."):
        raise BadInput(f"{path} has the lock-version {version}, and only 1.x can be read")
    known = document.get("dependency-groups", [])
    extras, groups = wanted.among(document.get("extras", []), known)
    groups.update(document.get("default-groups", []))
    pins = []
    for row in document["packages"]:
        if (marker := marker_given(row.get("marker", ""), extras, groups)) is not None:
            pins += _pins(row, marker, path)
    lock = lock_of(path, folder, document.get("requires-python"), pins, document["packages"])
    lock.groups = wanted.groups_in(known)
    return lock


def _pins(row: dict[str, Any], marker: str, lock: Path) -> list[Pin]:
    pin = Pin(row["name"], row.get("version", ""), marker, index=row.get("index", ""))
    files = [*row.get("wheels", ()), *(row[key] for key in ("sdist", "archive") if key in row)]
    pin.files = {file_name(x): x.get("hashes", {}).get("sha256", "").lower() for x in files}
    if git := row.get("vcs"):
        if git["type"] != "git":
            raise BadInput(
                f"{lock} takes {pin.name} from {git['type']}, and only git can be locked"
            )
        repository = git.get("url") or (lock.parent / git["path"]).resolve().as_uri()
        pin.url = git_url(repository, git["commit-id"], git.get("subdirectory"))
    elif folder := row.get("directory"):
        pin.path = str(Path(folder["path"], folder.get("subdirectory", "")))
        pin.editable = folder.get("editable", False)
    elif archive := row.get("archive"):
        inside = f"#subdirectory={archive['subdirectory']}" if "subdirectory" in archive else ""
        pin.path = archive.get("path", "")
        pin.url = "" if pin.path else archive["url"] + inside
    elif not files:
        raise BadInput(f"{lock} gives {pin.name} no file, repository or folder")
    else:
        name = file_name(files[0])
        parse = parse_wheel_filename if name.endswith(".whl") else parse_sdist_filename
        pin.version = pin.version or str(parse(name)[1])
        return _placed(pin, files)
    return [pin]


def _placed(pin: Pin, files: list[dict[str, Any]]) -> list[Pin]:
    """The format need not name an index: pip gives only each file's own address."""
    place = files[0].get("path") or files[0]["url"]
    if "path" in files[0] or place.startswith("file:"):
        return [replace(pin, index="", find_links=place.rpartition("/")[0] or ".")]
    if pin.index or place.startswith(_PYPIS_FILES):
        return [pin]
    from rlharness.packages.registry import wheel_pythons

    served: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    sources = [file["url"] for file in files if not file_name(file).endswith(".whl")]
    for platform in PLATFORMS:
        wheels = {py: x["url"] for x in files for py in wheel_pythons(file_name(x), platform)}
        for python in PYTHONS:
            if url := wheels.get(python) or next(iter(sources), None):
                served[url][platform].append(python)
    if not served:  # it has wheels only for other platforms, which an attempt to lock it will say
        return [replace(pin, url=place)]
    markers = {url: [pin.marker, marker_for(where, PYTHONS)] for url, where in served.items()}
    if len(served) == 1:
        return [replace(pin, url=url) for url in served]
    return [
        replace(pin, url=url, marker=" and ".join(f"({x})" for x in both if x))
        for url, both in markers.items()
    ]
