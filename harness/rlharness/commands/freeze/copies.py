"""Keeping a package as a wheel of its installed files, when no other source has those."""

import tempfile
from collections.abc import Set
from dataclasses import dataclass
from pathlib import Path

from rlharness.commands.freeze.differences import Difference
from rlharness.commands.freeze.environment import Contents, Files, files_under
from rlharness.commands.freeze.plan import Copy, Plan, some
from rlharness.environments.archive.wheels import OUTSIDE, wheel_stem, wheel_tag, write_wheel
from rlharness.model.locks import Lock
from rlharness.packages.installed import Installed, is_compiled
from rlharness.packages.locked_files import wheel_tags
from rlharness.system.files import MIB
from rlharness.system.git import is_ignored
from rlharness.system.privacy import without_secrets

LARGEST_COPY = 10**8  # GitHub takes no larger file
_BEST_COMPRESSION = 5
BUILD_TAG = "9frozen"  # an installer prefers a wheel with a build tag to the release's own


@dataclass
class Copier:
    plan: Plan
    like: Lock  # says which wheels fit
    patched: Set[str]
    scratch: Path

    def copy(
        self, package: Installed, contents: Contents, why: str, difference: Difference | None = None
    ) -> str | None:
        """Pin the package to a copy of its files. Returns the obstacle, if there is one."""
        if difference is None:
            found = {x: path for x, path in contents.files[package.name].items() if path.is_file()}
            difference = Difference(found, {})
        files = {name: path for name, path in difference.ours.items() if path.is_file()}
        if package.name in self.plan.copies:
            return "a wheel cannot hold that"
        if contents.environment.conda_owner(package.name):
            return "conda installed it"
        if not files or (package.is_editable and not difference.names):
            return "its files were not found"
        if unfit := [name for name in files if not name.isprintable()]:
            return f"a wheel cannot hold the name {unfit[0]!a}"
        if self.patched & files.keys():
            return "the stack patches it"
        if private := _private_files(package, contents, difference):
            return f"{some(private)} may be private"
        too_large = f"a copy would take more than {LARGEST_COPY // 10**6} MB"
        if sum(path.stat().st_size for path in files.values()) > LARGEST_COPY * _BEST_COMPRESSION:
            return too_large
        if (wheel := self._wheel(package, files)).stat().st_size > LARGEST_COPY:
            return too_large
        self.plan.requirements[package.name], self.plan.files[package.name] = package.pin, wheel
        self.plan.copies[package.name] = Copy(
            package=package.name,
            version=package.version,
            wheel=wheel.name,
            detail=why,
            files=difference.files,
        )
        return None

    def _wheel(self, package: Installed, files: Files) -> Path:
        installed, folder = package.distribution, Path(tempfile.mkdtemp(dir=self.scratch))
        stem, tag, metadata = wheel_stem(installed), wheel_tag(installed), package.metadata
        if not tag:
            plain = next(one for one in wheel_tags(self.like) if "manylinux" not in one.platform)
            tag = str(plain) if any(map(is_compiled, files)) else "py3-none-any"
            metadata = _dist_info(package, tag, folder / "metadata")
        about = f"{stem}.dist-info"
        files = files | {f"{about}/{x.relative_to(metadata)}": x for x in files_under(metadata)}
        write_wheel(wheel := folder / f"{stem}-{BUILD_TAG}-{tag}.whl", installed, about, files)
        return wheel


def _dist_info(package: Installed, tag: str, folder: Path) -> Path:
    """The metadata of a wheel, for a package that setuptools or the system installed."""
    fields = [
        *("Metadata-Version: 2.1", f"Name: {package.name}", f"Version: {package.version}"),
        *(f"Requires-Dist: {need}" for need in package.requires),
    ]
    texts = {
        "METADATA": "".join(f"{line}\n" for line in fields),
        "WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        **{name: package.text(name) for name in ("entry_points.txt", "top_level.txt")},
    }
    folder.mkdir()
    for name in filter(texts.get, texts):
        (folder / name).write_text(texts[name], encoding="utf-8")
    return folder


def _private_files(package: Installed, contents: Contents, difference: Difference) -> list[str]:
    """Those of the user's own making that do not look meant to be published."""

    def is_private(name: str, path: Path) -> bool:
        if not (path.is_file() and contents.is_edited(path)) or is_compiled(name):
            return False
        original = difference.theirs.get(name)
        if original is None and package.is_editable:
            if is_ignored(path.parent, path.name):
                return True
        elif original is None and "/." in f"/{name.removeprefix(OUTSIDE)}":
            return True
        if path.stat().st_size > MIB:
            return False
        text = "\n".join(_lines(path) - (_lines(original) if original else set()))
        return without_secrets(text) != text

    suspects = [*difference.changed, *difference.added] if difference.theirs else difference.ours
    return [name for name in suspects if is_private(name, difference.ours[name])]


def _lines(path: Path) -> set[str]:
    return set(path.read_text(encoding="utf-8", errors="replace").splitlines())
