"""What a frozen stack will ask for, and how that falls short of the environment."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from msgspec import Struct

from rlharness.packages.installed import Installed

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
