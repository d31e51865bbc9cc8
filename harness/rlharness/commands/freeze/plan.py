"""What a frozen stack will ask for, in which project, and how that falls short."""

import os
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from msgspec import Struct

from rlharness.model.package_lists import dotted
from rlharness.packages.installed import Installed
from rlharness.registries.sources import Places
from rlharness.system.git import top_of
from rlharness.system.privacy import (
    HIDDEN,
    server_of,
    shared_addresses,
    without_credentials,
    without_secrets,
)

Reason = Literal[
    "not-found",
    "cannot-install",
    "other-build",
    "outside-project",
    "edited",
    "overwritten",
    "no-package",
    "not-in-environment",
]


class Gap(Struct, kw_only=True):
    """One way in which the lock is not the environment."""

    package: str
    version: str | None
    reason: Reason
    detail: str
    locked: bool  # the lock has something of that name all the same
    files: list[str] = []  # those that differ


class Copy(Struct, kw_only=True):
    """A package that the stack takes from a wheel of its installed files."""

    package: str
    version: str
    wheel: str
    detail: str
    files: list[str]  # those that no other source has as they are


@dataclass
class Plan:
    requirements: dict[str, str] = field(default_factory=dict)  # by the package's name
    conda: list[str] = field(default_factory=list)
    from_conda: set[str] = field(default_factory=set)  # the Python packages that those provide
    find_links: list[str] = field(default_factory=list)
    indexes: list[str] = field(default_factory=list)
    files: dict[str, Path] = field(default_factory=dict)  # to copy into the project, by package
    copies: dict[str, Copy] = field(default_factory=dict)
    gaps: list[Gap] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def differs(self, package: Installed, reason: Reason, detail: str) -> None:
        self._add_gap(package, reason, detail, locked=True)

    def leave_out(self, package: Installed, reason: Reason, detail: str) -> None:
        self.requirements.pop(package.name, None)
        self.files.pop(package.name, None)
        self.copies.pop(package.name, None)
        self.gaps = [gap for gap in self.gaps if gap.package != package.name]
        self._add_gap(package, reason, detail, locked=False)

    def _add_gap(self, package: Installed, reason: Reason, detail: str, *, locked: bool) -> None:
        name, version = package.name, package.version
        self.gaps.append(
            Gap(package=name, version=version, reason=reason, detail=detail, locked=locked)
        )


def some(names: list[str]) -> str:
    """The first few, for a sentence."""
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


@dataclass(frozen=True)
class Project:
    folder: Path  # of the matrix, with no link in it
    environment: Path
    usual: Places  # where this user's uv looks for packages

    @cached_property
    def _top(self) -> Path:
        return top_of(self.folder) or self.folder

    def holds(self, path: Path) -> bool:
        """Whether a copy of the project, or of its repository, will have this."""
        in_environment = path.is_relative_to(self.environment)
        if in_environment and not self.folder.is_relative_to(self.environment):
            return False
        return path.is_relative_to(self._top)

    def is_other_repository(self, path: Path) -> bool:
        """Whether it lies in a clone or a submodule, whose files the project does not commit."""
        return top_of(self.folder) is not None and top_of(path) not in (None, self._top)

    def is_near(self, path: Path) -> bool:
        """Whether the way there spells out no path from the root."""
        shared = Path(os.path.commonpath([self.folder, path]))
        return len(shared.parts) > (1 if shared == self._top.parent else 2)

    def relative(self, path: Path) -> str:
        return dotted(os.path.relpath(path, self.folder))

    def public(self, url: str) -> str | None:
        """The URL without its credentials. None if they are part of it, or it names the mirror."""
        bare = without_secrets(without_credentials(url))
        return bare if self._may_name(bare) else None

    def may_name_index(self, url: str) -> bool:
        """Whether a matrix can hold it, with a variable in place of any token."""
        return self._may_name(without_secrets(shared_addresses([url], [url])[url]))

    def _may_name(self, url: str) -> bool:
        is_on_mirror = server_of(url) == server_of(self.usual.indexes[-1])
        return not (HIDDEN in url or re.search(r"\s", url) or is_on_mirror)
