"""How a package's files differ from those that the lock installs."""

import filecmp
import os
import re
from collections.abc import Set
from dataclasses import dataclass, field
from pathlib import Path

from packaging.utils import canonicalize_version

from rlharness.commands.freeze.conda_packages import CondaInstalled
from rlharness.commands.freeze.environment import Contents, Files, conda_key
from rlharness.commands.freeze.plan import some
from rlharness.environments.archive.wheels import OUTSIDE, SHEBANG, launchers
from rlharness.packages.installed import Installed, is_compiled, is_importable

# The lines in which installers' launchers differ from each other.
_BOILERPLATE = re.compile(rb"(?m)^(#.*|import re|.*sys\.argv\[0\].*|)\n")
_PIP = re.compile(rf"{re.escape(OUTSIDE)}bin/(pip|easy_install)[-\d.]*")  # named after the Python


@dataclass
class Difference:
    """What the environment has, seen from the rebuilt one."""

    ours: Files
    theirs: Files
    changed: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)
    compiled: list[str] = field(default_factory=list)  # another machine's compiler makes others
    metadata: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.names or self.metadata)

    def __str__(self) -> str:
        kinds = {"changed": self.changed, "added": self.added, "deleted": self.deleted}
        kinds["compiled"] = self.compiled
        parts = [f"{kind} {some(shown(names))}" for kind, names in kinds.items() if names]
        return "; ".join([*parts, *self.metadata])

    @property
    def names(self) -> list[str]:
        return [*self.changed, *self.added, *self.deleted, *self.compiled]

    @property
    def files(self) -> list[str]:
        return shown(self.names)


def shown(names: list[str]) -> list[str]:
    return [os.fsencode(name.removeprefix(OUTSIDE)).decode(errors="replace") for name in names]


@dataclass
class Comparison:
    ours: Contents
    theirs: Contents
    from_source: Set[str] = frozenset()  # the packages that the lock builds

    def of_package(self, package: Installed) -> Difference:
        theirs = self.theirs.files[package.name]
        ours = self.ours.files[package.name]
        if package.is_editable:
            ours = self.ours.of_editable(package, theirs)
        generated = launchers(package.distribution)
        if (rebuilt := self.theirs.environment.packages.get(package.name)) is not None:
            generated |= launchers(rebuilt.distribution)
        # Each installer writes these in its own way. They count only if somebody edited them.
        untouched = {
            name
            for name in {*ours, *theirs}
            if (name in generated or _PIP.fullmatch(name))
            and not (name in ours and name in theirs and self._is_rewritten(ours[name], name))
        }
        difference = self._of_files(
            {name: path for name, path in ours.items() if name not in untouched},
            {name: path for name, path in theirs.items() if name not in untouched},
        )
        if package.name in self.from_source:
            same = difference.ours.keys() - difference.names
            difference.compiled = sorted(filter(is_compiled, same))
        if rebuilt is None:
            difference.metadata.append("its source now holds another project")
        elif canonicalize_version(rebuilt.version) != canonicalize_version(package.version):
            difference.metadata.append(f"its source now builds as {rebuilt.version}")
        elif _entry_points(rebuilt) != _entry_points(package):
            difference.metadata.append("other entry points")
        return difference

    def of_conda_package(self, package: CondaInstalled) -> Difference:
        key = conda_key(package.name)
        difference = self._of_files(self.ours.files[key], self.theirs.files[key])
        twins = (one for one in self.theirs.environment.conda if one.name == package.name)
        originals = next((one.originals for one in twins), {})
        # Installers write the path into one original in several ways, and macOS signs it anew.
        difference.changed = [
            name
            for name in difference.changed
            if package.originals.get(name, "") != originals.get(name)
            or not self.ours.is_as_installed(difference.ours[name])
        ]
        return difference

    def _is_rewritten(self, launcher: Path, name: str) -> bool:
        return launcher.is_file() and not _PIP.fullmatch(name) and self.ours.is_edited(launcher)

    def _of_files(self, ours: Files, theirs: Files) -> Difference:
        ours, theirs = _existing(ours), _existing(theirs)
        both = sorted(ours.keys() & theirs.keys())
        return Difference(
            ours,
            theirs,
            changed=[name for name in both if not self._is_same(name, ours[name], theirs[name])],
            added=sorted(ours.keys() - theirs.keys()),
            deleted=sorted(theirs.keys() - ours.keys()),
        )

    def _is_same(self, name: str, ours: Path, theirs: Path) -> bool:
        if ours.is_symlink() and theirs.is_symlink() and ours.readlink() == theirs.readlink():
            return True
        if not (ours.is_file() and theirs.is_file()):
            return False
        if filecmp.cmp(ours, theirs, shallow=False):
            return not _was_made_runnable(ours, theirs)
        is_in_site = any(map(ours.is_relative_to, self.ours.environment.sites))
        is_imported = is_in_site and is_importable(name.rpartition("site-packages/")[2])
        # Of two packages' files of one name, such as LICENSE, chance decides which is left.
        if self.ours.is_shared(ours) and not is_imported and self.ours.is_as_installed(ours):
            return True
        content, expected = ours.read_bytes(), theirs.read_bytes()
        if (
            not is_in_site or self.ours.environment.conda
        ):  # installers rewrite a script's first line
            content, expected = _as_any_script(content), _as_any_script(expected)
        return _without_prefix(content, self.ours) == _without_prefix(expected, self.theirs)


def _existing(files: Files) -> Files:
    return {name: path for name, path in files.items() if path.is_file() or path.is_symlink()}


def _entry_points(package: Installed) -> set[tuple[str, str, str]]:
    return {(x.group, x.name, x.value.replace(" ", "")) for x in package.distribution.entry_points}


def _was_made_runnable(ours: Path, theirs: Path) -> bool:
    """Some file systems call every file executable, so only programs count."""
    if theirs.stat().st_mode & 0o100 or not ours.stat().st_mode & 0o100:
        return False
    with ours.open("rb") as file:
        is_program = file.read(4).startswith((b"#!", b"\x7fELF", b"\xcf\xfa\xed\xfe"))
    return is_program and not (ours.suffix == ".py" or is_compiled(ours.name))


def _as_any_script(content: bytes) -> bytes:
    content = SHEBANG.sub(b"#!python", content)
    if len(content) < 1000 and b"sys.argv[0] =" in content and b"sys.exit(" in content:
        return _BOILERPLATE.sub(b"", content).replace(b'"', b"'").expandtabs(4)  # a launcher
    return content


def _without_prefix(content: bytes, contents: Contents) -> bytes:
    """conda writes the environment's path into files, and pads the strings of binary ones."""
    environment = contents.environment
    folder = next((one.prefix for one in environment.conda), environment.interpreter.prefix)
    for prefix in dict.fromkeys(map(os.fsencode, (folder, folder.resolve()))):
        pattern = re.escape(prefix) + rb"([^\0]*)\0*"
        content = re.sub(pattern, rb"\1", content).replace(prefix, b"")
    return content
