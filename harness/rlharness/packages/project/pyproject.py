"""A project's dependencies from pyproject.toml, as the standard or as Poetry writes them."""

from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from poetry.core.factory import Factory

from rlharness.model.errors import BadInput
from rlharness.model.package_lists import local_project, options_of
from rlharness.packages.project.dependencies import ON_DISK, Dependencies
from rlharness.packages.project_locks import project_lock_in, read_project_lock
from rlharness.packages.pyproject import Pyproject
from rlharness.packages.requirements import anchored


def read_pyproject(path: Path) -> Dependencies:
    """Where a lock lies beside the file, its versions become pins."""
    pyproject, found = Pyproject(path), Dependencies(files=[path])
    try:
        found.require_python(pyproject.requires_python(), path.name)
        for text in pyproject.dependencies() or []:
            found.add(text, path.name)
        for text in pyproject.optional_dependencies():
            found.add(text, path.name, optional=True)
        for name, entry, optional in pyproject.poetry_dependencies():
            if name.lower() == "python":
                found.require_python(poetry_bounds(entry.get("version", "")), path.name)
            elif entry.keys() & {"path", "file"}:
                found.skip(name, ON_DISK)
            elif "://" in entry.get("version", ""):  # Poetry refuses it, but the meaning is plain
                found.add(f"{name} @ {entry['version']}", path.name, optional=optional)
            else:
                found.add(_from_poetry(name, entry), path.name, optional=optional)
    except (AttributeError, TypeError) as error:
        raise BadInput(f"{path}: its dependencies are not laid out as its format asks") from error
    except ValueError as error:
        raise BadInput(f"{path} has a dependency that Poetry cannot read: {error}") from error
    if (lock := project_lock_in(path.parent)) and lock.suffix.lower() not in (".yml", ".yaml"):
        pin_to(lock, found)
    return found


def _from_poetry(name: str, entry: dict[str, Any]) -> str:
    """A standard requirement. That has no `or`, so of several ranges the last one counts."""
    version = entry.get("version", "").rpartition("|")[2].strip() or "*"
    return Factory.create_dependency(name, entry | {"version": version}).to_pep_508()


def poetry_bounds(text: str) -> SpecifierSet:
    """From one of Poetry's constraints, such as `^3.8`, to standard bounds: `>=3.8,<4.0`."""
    return Requirement(_from_poetry("python", {"version": text})).specifier


def pin_to(path: Path, found: Dependencies) -> None:
    """Require all that the author's own lock installs, and pin the optional packages to it too."""
    lock, locked = read_project_lock(path), Dependencies()
    for line in lock.packages.requirements:
        if not local_project(line):
            locked.add(line, lock.path.name)
    for requirement in locked.requirements:
        asked = (x for x in found.requirements if x.name == requirement.name)
        requirement.extras = {extra for earlier in asked for extra in earlier.extras}
    names = {requirement.name for requirement in locked.requirements}
    found.requirements = locked.requirements + [
        x for x in found.requirements if x.name not in names
    ]
    for requirement in (x for x in found.optional if not x.url):
        fit = {x for name, x in lock.every_version if name == requirement.name}
        if len(fit := set(requirement.specifier.filter(fit, prereleases=True))) == 1:
            requirement.specifier = SpecifierSet(f"=={fit.pop()}")
    if lock.python and not found.python:
        found.python, found.python_is_a_limit = lock.python, True
    locked.requirements, locked.files = [], [lock.path]
    locked.options = options_of(anchored(lock.packages, lock.path.parent))
    found.extend(locked)
