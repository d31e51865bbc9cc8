"""pyproject.toml, as PEP 621 or as Poetry writes it."""

import re
import tomllib
from itertools import chain
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from rlharness.model.errors import BadInput
from rlharness.packages.project.declared import Declared
from rlharness.system.files import MIB, read_text

_BOUND = re.compile(r"(\^|~=|~|[<>=!]=|[<>=]|)\s*v?(\d[\w.*+!]*)")


def read_pyproject(path: Path) -> Declared:
    document, found = _toml(path), Declared(files=[path])
    try:
        _read_standard(document, path.name, found)
        _read_poetry(document.get("tool", {}).get("poetry", {}), path.name, found)
    except (AttributeError, TypeError) as error:
        raise BadInput(f"{path}: its dependencies are not laid out as its format asks") from error
    for lock in filter(Path.is_file, map(path.with_name, ("poetry.lock", "uv.lock"))):
        _pin_to(lock, found)
    return found


def _toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path, 16 * MIB))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadInput(f"{path} is not valid TOML: {error}") from error


def _read_standard(document: dict[str, Any], where: str, found: Declared) -> None:
    project = document.get("project", {})
    found.require_python(project.get("requires-python"), where)
    if not isinstance(required := project.get("dependencies", []), list):
        raise BadInput(f"{where}: `project.dependencies` must be a list")
    for text in required:
        found.add(text, where)
    groups = document.get("dependency-groups", {}) | project.get("optional-dependencies", {})
    for text in chain(*groups.values()):
        if isinstance(text, str):  # a group may also include another
            found.add(text, where, optional=True)


def _read_poetry(poetry: dict[str, Any], where: str, found: Declared) -> None:
    groups = [group.get("dependencies", {}) for group in poetry.get("group", {}).values()]
    tables = [poetry.get("dependencies", {}), poetry.get("dev-dependencies", {}), *groups]
    for table in tables:
        for name, value in table.items():
            for entry in value if isinstance(value, list) else [value]:
                entry = {"version": entry} if isinstance(entry, str) else entry
                if name.lower() == "python":
                    found.require_python(poetry_bounds(entry.get("version", "")), where)
                elif "path" in entry:
                    found.pass_over(
                        name, "they are folders or files, which run from where they are"
                    )
                else:
                    optional = table is not tables[0] or entry.get("optional", False)
                    found.add(_poetry_requirement(name, entry), where, optional=optional)


def _poetry_requirement(name: str, entry: dict[str, Any]) -> str:
    text = f"{name}[{','.join(entry.get('extras', []))}]"
    if "git" in entry:
        ref = entry.get("rev") or entry.get("tag") or entry.get("branch")
        text += f" @ git+{entry['git']}" + (f"@{ref}" if ref else "")
    elif "url" in entry:
        text += f" @ {entry['url']}"
    else:
        text += poetry_bounds(entry.get("version", ""))
    pythons = sorted(SpecifierSet(poetry_bounds(entry.get("python", ""))), key=str)
    markers = [f"python_version {bound.operator} '{bound.version}'" for bound in pythons]
    markers += [f"({entry['markers']})"] if "markers" in entry else []
    markers += [f"sys_platform == '{entry['platform']}'"] if "platform" in entry else []
    return f"{text} ; {' and '.join(markers)}" if markers else text


def poetry_bounds(text: str) -> str:
    """In PEP 440's words, which have no `or`: of several ranges, the last counts."""
    bounds = []
    for operator, version in _BOUND.findall(text.rpartition("|")[2]):
        numbers = [int(part) for part in re.findall(r"(?:^|\.)(\d+)", version)]
        if operator in ("^", "~"):
            first_nonzero = next((i for i, n in enumerate(numbers) if n), len(numbers) - 1)
            place = first_nonzero if operator == "^" else min(1, len(numbers) - 1)
            limit = ".".join(map(str, [*numbers[:place], numbers[place] + 1]))
            bounds += [f">={version}", f"<{limit}"]
        else:
            bounds.append(("==" if operator in ("", "=") else operator) + version)
    return ",".join(bounds)


def _pin_to(lock: Path, found: Declared) -> None:
    """The versions that the author's own lock gave to the project's direct dependencies."""
    rows = [row for row in _toml(lock).get("package", []) if isinstance(row, dict)]
    versions = {canonicalize_name(str(row.get("name"))): row.get("version") for row in rows}
    for requirement in found.requirements + found.optional:
        version = str(versions.get(canonicalize_name(requirement.name)))
        if not requirement.url and version in requirement.specifier and version[0].isdigit():
            requirement.specifier = SpecifierSet(f"=={version}")
    found.files.append(lock)
