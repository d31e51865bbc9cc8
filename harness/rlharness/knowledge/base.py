"""Everything that a diagnosis can look up, behind one object."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

from rlharness.knowledge import api_history
from rlharness.knowledge.atlas.store import Atlas
from rlharness.knowledge.fingerprints.diff import changes_between
from rlharness.knowledge.fingerprints.store import FingerprintStore
from rlharness.knowledge.rules import Placeholder, is_proven, load_placeholders, load_rules
from rlharness.knowledge.source_history import SourceHistory
from rlharness.model.changes import SilentChange
from rlharness.model.rules import Rule
from rlharness.packages.published import Published

_bundled_atlas = cache(Atlas)
_bundled_fingerprints = cache(FingerprintStore)


@dataclass(frozen=True, eq=False)  # hashed by identity, so that answers from it can be cached
class Knowledge:
    """`Knowledge()` has the bundled rules, and `Knowledge(matrix.rules)` adds a matrix's own.

    Each part is read from the disk when it is first asked for.
    """

    rules: Mapping[str, Rule] = field(default_factory=load_rules)
    project: Path | None = None  # the folder of a matrix, whose own atlas is read too
    published: Published | None = None  # without this, no registry is asked

    @cached_property
    def atlas(self) -> Atlas:
        return Atlas(self.project) if self.project else _bundled_atlas()

    @cached_property
    def fingerprints(self) -> FingerprintStore:
        return FingerprintStore(self.project) if self.project else _bundled_fingerprints()

    def changes_between(self, old: Mapping[str, str], new: Mapping[str, str]) -> list[SilentChange]:
        """The measured changes of behaviour that lie between two sets of versions."""
        return changes_between(self.fingerprints, old, new)

    def is_proven(self, rule: Rule) -> bool:
        """Whether a recorded experiment confirms the rule as it is now written."""
        return is_proven(rule)

    def placeholders(self) -> Mapping[str, Placeholder]:
        """How to find the values, such as `${cuda}`, that any rule may use."""
        return load_placeholders()

    def history(self, package: str) -> api_history.ApiHistory:
        """Which releases of the package have which names. Empty if it is not indexed."""
        return api_history.load_history(package)

    def sources(self, package: str | None) -> SourceHistory | None:
        """Its history as its releases on the registry tell it, if they can be had."""
        if not (package and self.published and self.published.of(package)):
            return None
        return SourceHistory(package, self.published)
