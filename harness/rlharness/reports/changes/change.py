"""One change, and the kinds that there are."""

from collections.abc import Collection
from dataclasses import dataclass

from rlharness.model.results import CellResult, PairResult
from rlharness.reports.cells import Cell, Subject
from rlharness.reports.versions import COLUMNS, installed
from rlharness.scores.curves import Changed, changed_packages

# Each kind, the most pressing first, and how a summary says it of some cells.
KINDS = {
    (BROKE := "Broke"): "broke",
    (CONTROL_PASSES := "A control passes"): "had a control that now passes",
    (LOWER_RATE := "Lower pass rate"): "passed less often",
    (RECOMMENDATION := "Recommendation"): "",
    (BEYOND_SPREAD := "Beyond the seeds' spread"): "moved beyond the seeds' spread",
    (UNEXPLAINED := "Other numbers on the same lock"): "gave other numbers on the same lock",
    (UNKNOWN_SPREAD := "Other numbers, spread unknown"): "moved with no seed table to go by",
    (WEAKER := "Weaker proof"): "proved less",
    (SILENT := "A release is known to behave differently"): "crossed a measured change",
    (FIXED := "Fixed"): "fixed",
    (HIGHER_RATE := "Higher pass rate"): "passed more often",
    (OTHER_FAILURE := "Other failure"): "failed in another way",
    (OTHER_EXPECTATION := "Other expectation"): "had another expectation",
    (OTHER_NUMBERS := "Other numbers"): "gave other numbers",
    (OTHER_PATCHES := "Other patches"): "had other patches",
    (OTHER_VERSIONS := "Other versions"): "had other versions",
    (OTHER_SETTINGS := "Other settings"): "had other settings",
    (OTHER_CONTROLS := "Other controls"): "had other controls",
    (OTHER_SEEDS := "Other seeds"): "had other seeds",
    (STRONGER := "Stronger proof"): "proved more",
    (SLOWER := "Slower"): "slower",
    (FASTER := "Faster"): "faster",
    (NO_LONGER_RUN := "No longer run"): "no longer run",
    (NOW_RUN := "Now run"): "now run",
    (WITHIN_SPREAD := "Within the seeds' spread"): "moved within the seeds' spread",
    (ROUNDING := "Rounding"): "differed by rounding",
    (REMOVED := "Removed"): "",
    (ADDED := "Added"): "",
}
News = tuple[str, str]  # a kind, and its words
_HEADLINE = {name for names in COLUMNS.values() for name in names}


@dataclass(frozen=True)
class Change:
    kind: str
    cell: Cell | None  # the one to open, if this run has it
    name: str
    what: str
    moves: list[Changed] | None  # None if either run recorded no packages
    about: list[Subject]
    names_packages: bool = True  # a seed table records none

    @property
    def packages(self) -> list[str]:
        if not self.names_packages:
            return []
        if self.moves is None:
            return ["packages not recorded"]
        return list(map(_in_words, self.moves)) or ["no package changed"]


def _in_words(move: Changed) -> str:
    if move.a and move.b:
        return str(move)
    return f"{move.name} {move.b or move.a} {'added' if move.b else 'removed'}"


def moved_packages(
    old: CellResult | PairResult, new: CellResult | PairResult, blamed: Collection[str] = ()
) -> list[Changed] | None:
    """Those that a finding blames come first, then the packages of the grid."""
    if not (old.packages and new.packages):
        return None
    moves = changed_packages(_canonical(old), _canonical(new))
    return sorted(moves, key=lambda x: (x.name not in blamed, x.name not in _HEADLINE, x.name))


def _canonical(run: CellResult | PairResult) -> CellResult:
    """Its versions alone, under names that do not depend on how a release spelt them."""
    return CellResult(
        stack="",
        smoke="",
        device="",
        outcome="pass",
        python=run.python or "unknown",
        packages=installed(run),
    )
