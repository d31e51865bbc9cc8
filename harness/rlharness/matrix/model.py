"""A matrix once it is read: every stack whole, with what it inherits."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from rlharness.model import names
from rlharness.model.results import CellResult
from rlharness.model.rules import Rule
from rlharness.model.stacks import Smoke, Stack


class Rulebook(Hashable, Protocol):
    """What is known of failures. The core is handed one, and knows none of it itself."""

    def bundled_rules(self) -> dict[str, Rule]: ...

    def rules_in(self, path: Path) -> dict[str, Rule]: ...

    def add_findings(
        self, result: CellResult, log: str, scrub: Callable[[str], str], rules: Mapping[str, Rule]
    ) -> None: ...


@dataclass(frozen=True, kw_only=True)
class Matrix:
    path: Path
    stacks: dict[str, Stack]
    smokes: dict[str, Smoke]  # its own and the bundled ones
    default_stack: str | None
    rulebook: Rulebook
    own_rules: dict[str, Rule]
    bundled: "Matrix | None"

    @property
    def folder(self) -> Path:
        return self.path.parent

    @property
    def known_stacks(self) -> dict[str, Stack]:
        """Its own stacks, and the bundled ones that they do not hide."""
        return (self.bundled.stacks if self.bundled else {}) | self.stacks

    def stack(self, name: str) -> Stack:
        return self.known_stacks[names.choose(name, self.known_stacks, "stack")]

    @property
    def rules(self) -> dict[str, Rule]:
        """Its own rules, and the bundled ones that they do not hide."""
        return self.rulebook.bundled_rules() | self.own_rules

    def rule(self, name: str, where: str = "") -> Rule:
        return self.rules[names.choose(name, self.rules, "rule", where)]
