"""A project's own lock: uv.lock, poetry.lock, pylock.toml, or a conda environment file.

A path may end in the extras and groups that are wanted, as in `uv.lock[mujoco]`.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from rlharness.model.errors import BadInput
from rlharness.model.stacks import Packages
from rlharness.packages.project_locks.pins import LOCK_LIMIT, ProjectLock, Wanted
from rlharness.packages.requirements import read_requirements
from rlharness.system.files import read_text

__all__ = [
    "ProjectLock",
    "is_project_lock",
    "project_lock_in",
    "read_packages",
    "read_project_lock",
]

# The module that reads each format, by its usual name. The surest comes first.
_NAMES = {
    "uv": r"uv\.lock",
    "poetry": r"poetry\.lock",
    "pylock": r"pylock(\.[^.]+)?\.toml",
    "conda": r"environment\.ya?ml",
}
# A copy may have any name, such as old.lock.
_SIGNS = {
    "poetry": r"(?m)^content-hash *=",
    "uv": r"(?m)^source *= *\{ *(registry|editable|virtual) *=",
    "pylock": r"(?m)^lock-version *=",
}


def _split(path: Path) -> tuple[Path, list[str]]:
    found = re.fullmatch(r"(.+)\[([\w, .-]*)\]", path.name)
    if not found or path.exists():
        return path, []
    return path.with_name(found[1]), re.findall(r"[\w.-]+", found[2])


def _format_of(path: Path) -> str | None:
    if path.suffix.lower() in (".yml", ".yaml"):
        return "conda"
    for kind, pattern in _NAMES.items():
        if re.fullmatch(pattern, path.name.lower()):
            return kind
    if {".lock", ".toml"} & set(map(str.lower, path.suffixes)) and path.is_file():
        with suppress(BadInput):
            text = read_text(path, LOCK_LIMIT)
            return next((kind for kind, sign in _SIGNS.items() if re.search(sign, text)), None)
    return None


def is_project_lock(path: Path) -> bool:
    return _format_of(_split(path)[0]) is not None


def project_lock_in(folder: Path) -> Path | None:
    """The lock that lies in the folder under one of the usual names."""
    files = sorted(filter(Path.is_file, folder.iterdir()), key=lambda x: (len(x.name), x.name))
    named = (x for name in _NAMES.values() for x in files if re.fullmatch(name, x.name.lower()))
    return next(named, None)


def read_project_lock(
    path: Path, folder: Path | None = None, groups: Sequence[str] = ()
) -> ProjectLock:
    """What the lock's own tool would install. Paths in the answer start from `folder`.

    That is by default the lock's own. Of `groups`, those are added that the lock has.
    """
    path, parts = _split(path)
    reader = import_module(f"{__name__}.{_format_of(path)}")
    try:
        lock: ProjectLock = reader.read(path, folder or path.parent, Wanted(path, parts, groups))
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        problem = f"the key {error} is missing" if isinstance(error, KeyError) else error
        problem = str(problem).partition("\n")[0]
        raise BadInput(f"{path} is not laid out as its format asks: {problem}") from error
    return lock


def read_packages(path: Path, folder: Path) -> Packages:
    """What a lock or a requirements file asks for, by PyPI's names, and with no conda package."""
    if not is_project_lock(path):
        return read_requirements(path, folder)
    return read_project_lock(path, folder).on_pypi
