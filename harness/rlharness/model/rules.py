"""A rule: one known incompatibility, with how it shows, why, and the fix."""

import re
from datetime import date
from typing import Annotated, Literal

from msgspec import Meta, Struct

_Pattern = Annotated[str, Meta(min_length=1)]
DISPLAY_SCRIPT = "with-display"
_PLACEHOLDER = re.compile(r"\$\{(\w+)\}")


class Proof(Struct, kw_only=True, frozen=True, rename="kebab", forbid_unknown_fields=True):
    """An experiment: `code` fails with the pins in `failing`, and runs with those in `passing`."""

    python: str
    as_of: date | None = None
    failing: list[str] = []
    passing: list[str] = []
    conda: list[str] = []
    code: str
    passing_code: str | None = None  # for a fault that no version cures


class Supply(Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    """How a lock can bring what the machine lacks."""

    conda: list[str] = []
    env: dict[str, str] = {}
    prefix: list[str] = []  # words to put before the command, if the machine has that program

    @property
    def is_display(self) -> bool:
        """Then the prefix's program comes with the lock."""
        return self.prefix[:1] == [DISPLAY_SCRIPT]


class Rule(Struct, kw_only=True, frozen=True, rename="kebab", forbid_unknown_fields=True):
    id: Annotated[str, Meta(pattern=r"^[a-z0-9][a-z0-9.-]*$")]
    kind: Literal["drift", "setup", "code"] = "drift"
    signature: list[_Pattern] = []
    unless: list[_Pattern] = []  # any of these, beside the signature, makes it another fault
    packages: list[str] = []
    clash: list[str] = []  # the versions that are affected; `python` counts as a package
    certain: bool = False  # ordinary use of those versions meets it, so a package list is enough
    stated: bool = False  # the signature is too common to tell, unless those versions are known
    fix: list[str] = []
    adapted_after: date | None = None  # the caller's releases after this day may have adapted
    committed: date | None = None  # when the fault entered the first package's repository
    paired: bool = False  # the catalogue knows which builds of the first two packages go together
    warning: bool = False  # the signature is only a warning: the program goes on after it
    gpu_only: bool = False  # a run on the CPU has asked for what the signature says
    supply: Supply | None = None
    explanation: str
    source: str | None = None
    proof: Proof | None = None


def fill(template: str, values: dict[str, str]) -> str:
    return _PLACEHOLDER.sub(lambda name: values.get(name[1], name[0]), template)
