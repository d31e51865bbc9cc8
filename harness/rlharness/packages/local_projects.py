"""A folder of the user's that a stack installs: what it declares, and whether it has changed."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path

from rlharness.model.errors import BadInput
from rlharness.model.locks import Lock
from rlharness.packages.pyproject import Pyproject
from rlharness.packages.requirements import check_requirement
from rlharness.system.files import MIB, digest_of, file_digest, read_bytes, read_text
from rlharness.system.project_files import MOST_PROJECT_FILES, files_under

_BUILD_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_NAME_IN = {
    "setup.cfg": r"(?m)^name *[=:] *([\w.-]+)",
    "setup.py": r"""setup\([^()]*?\bname\s*=\s*["']([\w.-]+)["']""",
}


def is_project(folder: Path) -> bool:
    """Whether it can be installed. A pyproject.toml may hold only the settings of tools."""
    path = folder / "pyproject.toml"
    return (folder / "setup.py").is_file() or (path.is_file() and Pyproject(path).is_buildable())


def project_name(folder: Path) -> str | None:
    """As its packaging spells it out. No code is run, so a name that is computed is not found."""
    with suppress(BadInput):
        if name := Pyproject(folder / "pyproject.toml").name():
            return name
    for file, pattern in _NAME_IN.items():
        with suppress(BadInput):
            if found := re.search(pattern, read_text(folder / file)):
                return found[1]
    return None


def _require_project(folder: Path) -> None:
    if not is_project(folder):
        raise BadInput(f"{folder} cannot be installed: it has no setup.py, and no [project] table")


def static_requirements(folder: Path) -> list[str]:
    """What the project surely requires: the list in its pyproject.toml. A build may add more."""
    _require_project(folder)
    path = folder / "pyproject.toml"
    listed = list(map(str, (path.is_file() and Pyproject(path).dependencies()) or []))
    for requirement in listed:
        check_requirement(requirement, str(path))
    return listed


def declarations(folder: Path) -> dict[str, object]:
    """All that may decide what the project requires. A lock is stale when this changes."""
    _require_project(folder)
    found: dict[str, object] = {}
    if (path := folder / "pyproject.toml").is_file():
        found[path.name] = (pyproject := Pyproject(path)).requirement_tables()
        if pyproject.is_static():
            return found
    texts = [folder / "setup.py", folder / "setup.cfg", *folder.glob("requirements*.txt")]
    return found | {path.name: _words(path) for path in texts if path.is_file()}


def _words(path: Path) -> list[str]:
    """Stored locks hold a digest of these, so a stray byte must stay what it was there."""
    data = read_bytes(path, 4 * MIB)
    return data.decode(json.detect_encoding(data), "replace").split()


def installed_state(lock: Lock, folder: Path) -> str:
    """A digest that changes when the lock's projects must be installed again."""
    state: list[object] = []
    for project in lock.projects:
        place = (folder / project.path).resolve() if project.path else folder
        files = [place / name for name in _BUILD_FILES]
        if not project.editable:  # a hidden file may be a package's data
            files = [path for path in files_under([place], place, hidden=True) if not path.is_dir()]
        too_many = len(files) > MOST_PROJECT_FILES and os.urandom(8)
        state.append([str(place), too_many or {str(path): file_digest(path) for path in files}])
    return digest_of(state)


def source_of(folder: Path) -> list[Path]:
    return files_under([folder], folder)
