"""Where a pyproject.toml lists its dependencies."""

import re
import tomllib
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from rlharness.model import names
from rlharness.model.errors import BadInput
from rlharness.system.files import MIB, read_text


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path, 16 * MIB))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadInput(f"{path} is not valid TOML: {error}") from error


class Pyproject:
    """Gives each list as it is written. A table that nobody asks for is never looked at."""

    def __init__(self, path: Path) -> None:
        self._path, self._document = path, read_toml(path)

    def dependencies(self) -> list[str] | None:
        """`project.dependencies`, or None if the file has none."""
        project = self._document.get("project")
        listed = project.get("dependencies") if isinstance(project, dict) else None
        if not isinstance(listed, list | None):
            raise BadInput(f"{self._path}: `project.dependencies` must be a list")
        return listed

    def _table(self, *keys: str) -> dict[str, Any]:
        table = self._document
        for key in keys:
            table = found if isinstance(found := table.get(key), dict) else {}
        return table

    def name(self) -> str | None:
        name = self._table("project").get("name") or self._table("tool", "poetry").get("name")
        return name if isinstance(name, str) else None

    def is_buildable(self) -> bool:
        return bool(self.name() or self._table("build-system"))

    def is_static(self) -> bool:
        """Whether this file alone says what the project requires."""
        return bool(self.name()) and "dependencies" not in str(
            self._table("project").get("dynamic")
        )

    def requirement_tables(self) -> list[object]:
        keys = ("name", "requires-python", "dependencies", "optional-dependencies", "extras")
        tables = [self._table("project"), self._table("tool", "poetry")]
        others = [self._table("build-system"), self._table("tool", "uv", "sources")]
        return [*(table.get(key) for table in tables for key in keys), *others]

    def extras_and_groups(self) -> tuple[list[str], list[str]]:
        return [*self._table("project", "optional-dependencies")], [
            *self._table("dependency-groups")
        ]

    def groups(self, wanted: list[str]) -> list[str]:
        from packaging.dependency_groups import resolve_dependency_groups

        table = self._table("dependency-groups")
        chosen = [names.choose(one, table, "dependency group", self._path.name) for one in wanted]
        try:
            return list(resolve_dependency_groups(table, *chosen))
        except (ExceptionGroup, TypeError, ValueError, LookupError) as errors:
            error = errors.exceptions[0] if isinstance(errors, ExceptionGroup) else errors
            raise BadInput(f"{self._path.name}: a dependency group is wrong: {error}") from error

    def requires_python(self) -> object:
        return self._document.get("project", {}).get("requires-python")

    def optional_dependencies(self) -> list[str]:
        """The requirements of every extra and every dependency group."""
        extras = self._document.get("project", {}).get("optional-dependencies", {})
        groups = self._document.get("dependency-groups", {}) | extras
        # An entry that is not text includes another group, which is read anyway.
        return [entry for entry in chain(*groups.values()) if isinstance(entry, str)]

    def uv_settings(self) -> dict[str, Any]:
        return self._table("tool", "uv")

    def poetry_groups(self) -> dict[str, dict[str, Any]]:
        """The table of dependencies of each group, of which `main` is one."""
        groups = self._table("tool", "poetry", "group")
        tables = {x: self._table("tool", "poetry", "group", x, "dependencies") for x in groups}
        if old := self._table("tool", "poetry", "dev-dependencies"):
            tables["dev"] = old | tables.get("dev", {})
        return {"main": self._table("tool", "poetry", "dependencies")} | tables

    def optional_poetry_groups(self) -> list[str]:
        groups = self._table("tool", "poetry", "group")
        return [x for x in groups if self._table("tool", "poetry", "group", x).get("optional")]

    def poetry_package(self) -> str | None:
        """The project's name, if `poetry install` finds code of its own to install."""
        poetry, name = self._table("tool", "poetry"), self.name()
        if not name or not poetry.get("package-mode", True) or not self._table("build-system"):
            return None
        module = re.sub(r"[-.]", "_", name.lower())
        places = (f"{root}/{module}{end}" for root in (".", "src") for end in ("", ".py"))
        has_code = poetry.get("packages") or any((self._path.parent / x).exists() for x in places)
        return name if has_code else None

    def poetry_dependencies(self) -> Iterator[tuple[str, dict[str, Any], bool]]:
        """Each entry of Poetry's tables: its name, its fields, and whether it is optional."""
        for group, table in self.poetry_groups().items():
            for name, value in table.items():
                for entry in value if isinstance(value, list) else [value]:
                    entry = {"version": entry} if isinstance(entry, str) else entry
                    yield name, entry, group != "main" or entry.get("optional", False)
