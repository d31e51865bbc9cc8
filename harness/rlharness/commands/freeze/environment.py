"""An environment's interpreter, packages and files. Nothing there is written or imported."""

import json
import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import dropwhile
from pathlib import Path
from pkgutil import iter_modules

from rlharness.commands.freeze.conda_packages import CondaInstalled, conda_installed
from rlharness.commands.freeze.plan import Gap
from rlharness.environments.archive.wheels import OUTSIDE, launchers
from rlharness.environments.existing import inspect_interpreter
from rlharness.model import names
from rlharness.model.errors import BadInput
from rlharness.model.interpreter import Interpreter, PythonVersion
from rlharness.model.package_lists import package_name
from rlharness.packages.installed import (
    SITE_FOLDERS,
    Installed,
    is_importable,
    read_installed,
    sha256_of,
)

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


Files = dict[str, Path]  # by their names, which are the same in any environment

# What Python, editors and file systems leave anywhere.
_LITTER = re.compile(r"__pycache__|\.git|\.ipynb_checkpoints|\.DS_Store|\.nfs\w+|\..*\.sw[op]")
# What installers keep in site-packages. pip's leftovers begin with a tilde.
_BOOKKEEPING = re.compile(
    r".*\.(dist-info|egg-info|egg-link|virtualenv)|EGG-INFO|~.*|\.lock|README\.txt"
    r"|(_virtualenv|_rlharness_startup|easy-install|conda-site)\.(py|pth)"
)
# What the makers of environments put in bin and lib.
_FURNISHING = re.compile(r"(?i)(de)?activate.*|(py|𝜋)thon[\d.]*|pydoc.*|(pip|easy_install-?)[\d.]*")
# How an editable install leads Python to its source.
_HOOK = re.compile(r"[^/]*(\.pth|editable[^/]*\.py)")
_LOCATE = """
import importlib.util, json, sys
specs = filter(None, map(importlib.util.find_spec, sys.argv[1:]))
found = {x.name: list(x.submodule_search_locations or [x.origin]) for x in specs}
print("\\n" + json.dumps(found))
"""


def conda_key(name: str) -> str:
    """conda's packages are told from pip's, which may have the same names."""
    return f"conda's {name}"


class Contents:
    """Given the contents of a `rebuilt` environment, its packages claim their files here too.

    That is how the files are found of a package whose installer listed none.
    """

    def __init__(self, environment: Environment, rebuilt: "Contents | None" = None) -> None:
        self.environment = environment
        self.files: dict[str, Files] = defaultdict(dict)  # by package. Some may have been deleted
        self.loose: Files = {}
        self._digests: dict[Path, list[str]] = defaultdict(list)  # one for each owner's record
        self._owners: dict[Path, set[str]] = defaultdict(set)  # of files, and of their folders
        self._sites = environment.sites
        expected = rebuilt.files if rebuilt else {}
        for one in environment.conda:
            if not one.is_replaced:
                key = conda_key(one.name)
                record = dict.fromkeys(expected.get(key, {}), "") | one.record
                self._claim(key, one.prefix.resolve(), record)
        for package in environment.packages.values():
            self._claim_package(package, expected.get(package.name, {}))
        for hidden in self._hidden_packages():
            self._claim(f"hidden {hidden.name}", hidden.site.resolve(), hidden.record)
        self._add_unlisted()

    def is_as_installed(self, path: Path) -> bool:
        """Whether it has a hash that an installer recorded."""
        return any(self._digests[path]) and sha256_of(path) in self._digests[path]

    def is_edited(self, path: Path) -> bool:
        """Whether it was added, changed or deleted after the install, as far as records tell."""
        digests = self._digests[path]
        return not digests or (any(digests) and sha256_of(path) not in digests)

    def is_shared(self, path: Path) -> bool:
        return len(self._owners[path]) > 1

    def of_editable(self, package: Installed, expected: Iterable[str] = ()) -> Files:
        """The files that Python imports for it, named as a plain install would name them."""
        folder, interpreter = package.folder, self.environment.interpreter
        assert folder
        files = {x: path for x, path in self.files[package.name].items() if not _HOOK.fullmatch(x)}
        names = {re.split(r"[/.]", name)[0] for name in expected} - {""}
        if not any(map(is_importable, expected)):  # its packaging may name no module at all
            entries = [x for x in interpreter.path if Path(x).resolve().is_relative_to(folder)]
            names |= {x.name for x in iter_modules(entries) if is_importable(f"{x.name}/x")}
        asked = sorted((names | package.top_level) - {"setup", "conftest"})
        command = [str(interpreter.executable), "-I", "-B", "-c", _LOCATE, *asked]
        done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, check=False)
        found = json.loads(done.stdout.splitlines()[-1]) if done.returncode == 0 else {}
        for name, places in found.items():
            for place in (Path(one).resolve() for one in places if one):
                if place.is_relative_to(folder) and place.is_file():
                    files[place.name] = place
                elif place.is_relative_to(folder):
                    files |= {f"{name}/{x.relative_to(place)}": x for x in files_under(place)}
        return files

    def _claim_package(self, package: Installed, expected: Iterable[str]) -> None:
        site, record = package.site.resolve(), package.record
        if package.is_editable and site not in self._sites:  # as `setup.py develop` leaves it
            site = self._sites[0]
        is_listed = bool(record)
        record = dict.fromkeys(launchers(package.distribution), "") | record
        self._claim(package.name, site, record)
        if not package.is_editable:
            unlisted = [name for name in expected if name not in self.files[package.name]]
            self._claim(package.name, site, dict.fromkeys(unlisted, None))
        if not (is_listed or package.is_editable or self.environment.conda_owner(package.name)):
            for entry in site.iterdir() if site.is_dir() else []:
                is_its = entry.name.partition(".")[0] in package.top_level or site.suffix == ".egg"
                if is_its and not _BOOKKEEPING.fullmatch(entry.name):
                    self._owners[entry].add(package.name)

    def _claim(self, owner: str, start: Path, record: Mapping[str, str | None]) -> None:
        """A digest is None for a file that the record does not list."""
        # conda's Python packages also have a record of pip's kind.
        brought_by = self.environment.conda_owner(owner)
        key = conda_key(brought_by.name) if brought_by else owner
        for listed, digest in record.items():
            path = Path(os.path.normpath(start / listed))
            name = os.path.relpath(path, start)
            if name.startswith("../"):  # pip has a folder of its own for a venv's headers
                name = re.sub(r"^(\.\./)+(include/)?(?(2)(site/)?)", rf"{OUTSIDE}\2", name)
            in_site = name.rpartition("site-packages/")[2].partition("/")[0]
            if any(map(_LITTER.fullmatch, name.split("/"))) or _BOOKKEEPING.fullmatch(in_site):
                continue
            self.files[owner][name] = path
            self._digests[path] += [] if digest is None else [digest]
            while key not in self._owners[path]:
                self._owners[path].add(key)
                path = path.parent

    def _hidden_packages(self) -> Iterator[Installed]:
        """Those of a later folder on the path, which a package of the same name hides."""
        packages = self.environment.packages
        for site in self._sites[1:]:
            for name, one in read_installed([str(site)]).items():
                if name in packages and packages[name].site.resolve() != site:
                    yield one

    def _add_unlisted(self) -> None:
        listed = {path for files in self.files.values() for path in files.values()}
        environment, prefix = self.environment, self.environment.interpreter.prefix.resolve()
        roots, is_conda = [*self._sites], (prefix / "conda-meta").is_dir()
        if is_conda:  # the standard library is part of it
            roots.append(prefix / f"lib/python{environment.interpreter.version.rpartition('.')[0]}")
        for root in roots:
            for entry in sorted(root.iterdir()):
                if not (_BOOKKEEPING.fullmatch(entry.name) or entry in roots or entry in listed):
                    for path in (one for one in files_under(entry) if one not in listed):
                        self._add(path, root)
        if is_conda or (prefix / "pyvenv.cfg").is_file():
            for path in (*prefix.glob("bin/*"), *prefix.glob("lib/*")):
                is_usual = _FURNISHING.fullmatch(path.name) or _LITTER.fullmatch(path.name)
                if path.is_file() and not (path in listed or is_usual):
                    self.loose[str(path.relative_to(prefix))] = path

    def _add(self, path: Path, root: Path) -> None:
        """Give a file that no record lists to the package whose folder it lies in."""
        name = path.relative_to(root)
        for place in (root / one for one in (name, *name.parents[:-1])):
            if owners := self._owners.get(place / "__init__.py") or self._owners.get(place):
                if len(owners) == 1 and root in self._sites:
                    [owner] = owners
                    prefix = next((x.prefix for x in self.environment.conda), root).resolve()
                    start = root if owner in self.environment.packages else prefix
                    self.files[owner][os.path.relpath(path, start)] = path
                    return
                break
        self.loose[str(name)] = path


def files_under(path: Path, seen: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Links are followed, as an import follows them."""
    if _LITTER.fullmatch(path.name):
        return
    if path.is_file():
        yield path
    elif path.is_dir() and (real := path.resolve()) not in seen:
        for entry in sorted(path.iterdir()):
            yield from files_under(entry, seen | {real})
