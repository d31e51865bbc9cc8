"""Which of a project's files say what it needs, its README among them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement

from rlharness.model.errors import BadInput
from rlharness.packages.project.dependencies import ON_DISK, Dependencies, parse
from rlharness.packages.project.lists import read_conda_environment, read_list
from rlharness.packages.project.pyproject import pin_to, read_pyproject
from rlharness.packages.project.setup import read_setup_cfg, read_setup_py
from rlharness.packages.project_locks import is_project_lock, project_lock_in
from rlharness.system.files import read_text

MOST_REQUIREMENTS = 1000

_READERS = {
    ".toml": read_pyproject,
    ".cfg": read_setup_cfg,
    ".py": read_setup_py,
    ".yml": read_conda_environment,
    ".yaml": read_conda_environment,
}
_PACKAGING = ("setup.cfg", "setup.py", "pyproject.toml")
# The likeliest names first.
_LISTS = (
    r"requirements\.txt",
    r"environment\.ya?ml",
    r".*(requirements?|freeze).*\.(txt|in)",
    r".*(env|conda).*\.(txt|ya?ml)",
)
_ITSELF = re.compile(r"\./?(\[.*\])?")
_FOR_DEVELOPERS = re.compile(r"(?<![a-z])(dev|docs?|tests?|testing|lint|all|extras?|optional)\b")


def read_file(path: Path) -> Dependencies:
    reader = _READERS.get(path.suffix.lower())
    if reader is not read_conda_environment and is_project_lock(path):
        pin_to(path, found := Dependencies())
        return found
    return reader(path) if reader else read_list(path)


def read_project(project: Path, chosen: Sequence[Path] = ()) -> Dependencies:
    """The dependencies in the `chosen` files, or else in the project's own.

    Its packaging is read first and its main list next, which wins. Its other lists are optional.
    """
    found = Dependencies()
    for path in chosen or _main_files(project):
        part = read_file(path)
        if chosen and any(map(_ITSELF.fullmatch, part.skipped.get(ON_DISK, []))):
            for packaging in _packaging_files(project):
                found.extend(read_file(packaging))
        if replace(part, files=[]) != Dependencies():
            found.extend(part)
    for path in [] if chosen else _lists(project):
        if path not in found.files:
            with suppress(BadInput):
                found.optional += read_file(path).requirements
    if (version_file := project / ".python-version").is_file():
        for minor in re.findall(r"^3\.\d+", read_text(version_file)):
            found.require_python(f"=={minor}.*", version_file.name)
            found.python_is_a_limit = False
    if len(found.requirements) > MOST_REQUIREMENTS:
        raise BadInput(f"{project} has more than the limit of {MOST_REQUIREMENTS} requirements")
    found.files = list(dict.fromkeys(found.files))
    return found


def _packaging_files(project: Path) -> list[Path]:
    top = {path.name.lower(): path for path in project.iterdir() if path.is_file()}
    return [top[name] for name in _PACKAGING if name in top]


def _main_files(project: Path) -> list[Path]:
    lists = [path for path in _lists(project) if not _FOR_DEVELOPERS.search(path.name.lower())]
    lock = project_lock_in(project)
    if lock and lock not in _lists(project):  # it says more than any list
        lists = [] if (project / "pyproject.toml").is_file() else [lock]  # or it comes with that
    return _packaging_files(project) + lists[:1]


def _lists(project: Path) -> list[Path]:
    files = [*project.iterdir(), *project.glob("requirements/*")]
    names = {path: path.relative_to(project).as_posix().lower() for path in files if path.is_file()}
    ranked = [
        path
        for pattern in _LISTS
        for path in sorted(names, key=lambda path: (len(names[path]), names[path]))
        if re.fullmatch(pattern, names[path]) and (pattern != _LISTS[-1] or _is_conda_list(path))
    ]
    return list(dict.fromkeys(ranked))


def _is_conda_list(path: Path) -> bool:
    """In these projects a file named after an environment is as often a gym's settings."""
    with suppress(BadInput):
        return bool(re.search(r"^(dependencies:|[\w.-]+==?\d)", read_text(path), re.MULTILINE))
    return False


_INSTALL = re.compile(r"\bpip3? +install +([^\n`#;&|]*)")
_VERSIONED = re.compile(r"[A-Za-z][\w.-]*(\[[\w,-]*\])?[<>=~]=?\d[\w.*+,<>=!]*")


def versions_in_readme(project: Path) -> list[Requirement]:
    """What its `pip install` lines give a version for. Any other word may be prose."""
    words = []
    for path in sorted(project.iterdir()):
        if path.stem.lower() == "readme" and path.is_file():
            with suppress(BadInput):
                words += " ".join(_INSTALL.findall(read_text(path))).split()
    found = []
    for word in filter(_VERSIONED.fullmatch, (word.strip("'\".,") for word in words)):
        with suppress(BadInput):
            found.append(parse(word, "README"))
    return found
