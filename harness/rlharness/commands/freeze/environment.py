"""An environment's interpreter and packages. Nothing there is written or imported."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import dropwhile
from pathlib import Path
from pkgutil import iter_modules

from rlharness.commands.freeze.conda_packages import CondaInstalled, conda_installed
from rlharness.commands.freeze.plan import Gap
from rlharness.environments.existing import inspect_interpreter
from rlharness.model import names
from rlharness.model.errors import BadInput
from rlharness.model.interpreter import Interpreter, PythonVersion
from rlharness.model.package_lists import package_name
from rlharness.packages.installed import SITE_FOLDERS, Installed, read_installed

_OLDEST_PYTHON = PythonVersion("3.7")


@dataclass(frozen=True)
class Environment:
    interpreter: Interpreter  # as a smoke sees it, so that the stack can be compared with it
    packages: dict[str, Installed]
    conda: list[CondaInstalled]

    def named(self, given: Sequence[str], flag: str) -> set[str]:
        """The packages that the user means, by their names on PyPI or in conda."""
        known = {*self.packages, *(package_name(one.name) for one in self.conda)} - {"python"}
        chosen = {names.choose(name, known, "package", flag) for name in given}
        brought = (
            x for one in self.conda if package_name(one.name) in chosen for x in one.packages
        )
        return chosen | {package.name for package in brought}

    def conda_owner(self, name: str) -> CondaInstalled | None:
        return next((one for one in self.conda if name in [x.name for x in one.packages]), None)

    @cached_property
    def sites(self) -> list[Path]:
        """The folders on its path into which packages are installed."""
        named = [Path(entry) for entry in self.interpreter.path if entry.endswith(SITE_FOLDERS)]
        others = [one.site for one in self.packages.values() if not one.is_editable]
        return [x for x in dict.fromkeys(map(Path.resolve, [*named, *others])) if x.is_dir()]

    def code_from_elsewhere(self, project: Path) -> Iterator[Gap]:
        """What Python imports from folders that no package installs."""
        path, users = self.interpreter.path, inspect_interpreter(self.interpreter.executable)
        editable = [x.folder for x in self.packages.values() if x.is_editable and x.folder]
        known = [*self.sites, *editable]
        past_standard_library = dropwhile(lambda entry: not entry.endswith(SITE_FOLDERS), path)
        for folder in (Path(entry).resolve() for entry in past_standard_library):
            if folder.is_dir() and not any(map(folder.is_relative_to, known)):
                detail = f"a .pth file puts {folder} on Python's path: install what it holds"
                yield Gap(
                    package=folder.name,
                    version=None,
                    reason="no-package",
                    detail=detail,
                    locked=False,
                )
        for entry in (entry for entry in users.path if entry not in path):
            packages = read_installed([entry])
            found: dict[str, str | None] = {name: one.version for name, one in packages.items()}
            folder = Path(entry).resolve()
            if not (found or folder.is_relative_to(project)) and any(iter_modules([entry])):
                found = {folder.name: None}
            for name, version in found.items():
                yield Gap(
                    package=name,
                    version=version,
                    reason="not-in-environment",
                    detail=f"Python finds it in {folder}, through PYTHONPATH or as your user's "
                    "site-packages: install it in the environment",
                    locked=name in self.packages,
                )


def read_environment(path: Path, modules: Sequence[str]) -> Environment:
    interpreter = inspect_interpreter(path, modules, variables={})
    if (python := PythonVersion(interpreter.version)) < _OLDEST_PYTHON:
        raise BadInput(f"{path} is Python {interpreter.version}, and a stack needs 3.7 or newer")
    series = python.series
    if {f"pypy{series}", f"python{series}t"} & {Path(one).name for one in interpreter.path}:
        raise BadInput(f"{path} is PyPy or a free-threaded Python, which no stack can have")
    packages = read_installed(interpreter.path)
    return Environment(interpreter, packages, conda_installed(interpreter, packages))
