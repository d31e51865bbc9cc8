"""A matrix with the knowledge that the core is handed: the rules, and why a cell failed."""

from collections.abc import Callable, Mapping
from pathlib import Path

from rlharness.knowledge.rules import load_rules, read_rules
from rlharness.matrix.model import Matrix, Rulebook
from rlharness.matrix.read import read_matrix
from rlharness.model.results import CellResult
from rlharness.model.rules import Rule


class _Rulebook:
    bundled_rules = staticmethod(load_rules)
    rules_in = staticmethod(read_rules)

    def add_findings(
        self, result: CellResult, log: str, scrub: Callable[[str], str], rules: Mapping[str, Rule]
    ) -> None:
        from rlharness.knowledge.diagnosis.diagnose import add_findings  # a pass need not load it

        add_findings(result, log, scrub, rules)


RULEBOOK: Rulebook = _Rulebook()


def load_matrix(path: Path | None = None) -> Matrix:
    """The matrix at `path`; otherwise ./matrix.toml, or else the bundled one."""
    return read_matrix(path, RULEBOOK)
