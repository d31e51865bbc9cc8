"""The pass rate of each cell that ran on several seeds, and what its controls did."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from rlharness.model.numbers import REMEDY, describe_copies, distinct, distinct_seeds
from rlharness.model.results import CellResult, SeedRun, SeedTable, casts_doubt, has_not_learned
from rlharness.reports.cells import (
    CONTROL_PASSED,
    Cell,
    finish_time,
    place_name,
)
from rlharness.reports.text import counted, in_utc, natural

_Z = 1.959964  # 95% of a normal distribution lies within this many standard deviations


def wilson_interval(passed: int, total: int) -> tuple[float, float]:
    """The 95% score interval of a pass rate (Wilson, 1927). With no runs, any rate is possible."""
    if not 0 <= passed <= total:
        raise ValueError(f"{passed} of {total} runs cannot have passed")
    weight = total + _Z**2
    centre = (passed + _Z**2 / 2) / weight
    half = _Z * math.sqrt(passed * (total - passed) / (total or 1) + _Z**2 / 4) / weight
    return 0.0 if passed == 0 else centre - half, 1.0 if passed == total else centre + half


EXPLANATION = (
    "How often a cell passed on different seeds. The interval is Wilson's, at 95%: fewer seeds "
    "make it wider. A control is the same training with a part switched off, so none should pass."
)
_MOST_NAMED = 20

_Runs = Sequence[CellResult | SeedRun]


@dataclass(frozen=True)
class PassRate:
    stack: str
    smoke: str
    place: str
    seeds: _Runs  # without the copies, as are the controls
    controls: _Runs
    copies: int  # how many seeds only repeated another's run
    finished: str
    is_table: bool  # it is from a seed table, and not from a cell's own runs

    @property
    def name(self) -> str:
        return f"{self.smoke} on {self.stack} ({self.place})"

    @property
    def passed(self) -> int:
        return sum(run.outcome in ("pass", "fixed") for run in self.seeds)

    @property
    def total(self) -> int:
        """A seed that the machine could not run is neither a pass nor a failure."""
        return sum(run.outcome != "not-run" for run in self.seeds)

    @property
    def interval(self) -> tuple[float, float]:
        return wilson_interval(self.passed, self.total)

    @property
    def count(self) -> str:
        skipped = len(self.seeds) - self.total
        text = f"{self.passed:,} of {self.total:,}" if self.total else "none run"
        text += f" ({skipped:,} not run)" * bool(skipped and self.total)
        return text + f" (and {self.copies:,} identical)" * bool(self.copies)

    @property
    def range(self) -> str:
        """Rounded outwards, so that it never claims more than the seeds show."""
        low, high = self.interval
        has_rate = self.total and not self.copies
        return f"{math.floor(100 * low)}% to {math.ceil(100 * high)}%" if has_rate else ""

    @property
    def failing(self) -> str:
        failed = [run for run in self.seeds if run.outcome in ("fail", "known-bad")]
        named = [f"{run.seed} ({run.reason or run.outcome})" for run in failed[:_MOST_NAMED]]
        more = [f"and {len(failed) - _MOST_NAMED:,} more"] if len(failed) > _MOST_NAMED else []
        return ", ".join(named + more)

    @property
    def controls_passed(self) -> int:
        return sum(map(casts_doubt, self.controls))

    @property
    def control_count(self) -> str:
        telling = self.controls_passed + sum(map(has_not_learned, self.controls))
        others = len(self.controls) - telling
        parts = [f"{self.controls_passed:,} of {telling:,}"] * bool(telling)
        return "; ".join(parts + [f"{others:,} showed nothing"] * bool(others)) or "none run"

    @property
    def about_copies(self) -> str:
        has_numbers = any(run.return_before is not None for run in self.seeds)
        return describe_copies(self.total + self.copies, self.total, has_numbers=has_numbers)

    @property
    def warning(self) -> str:
        parts = []
        if self.controls_passed and self.is_table:  # a cell warns of its own
            parts.append(f"{counted(self.controls_passed, 'control')} {CONTROL_PASSED}")
        if self.copies:
            parts.append(f"{self.about_copies}. {REMEDY}")
        return "; ".join(parts)


def pass_rates(cells: list[Cell], tables: Sequence[SeedTable]) -> list[PassRate]:
    rates = list(map(table_rate, tables))
    for cell in cells:
        if len(cell.seeds) > 1 and cell.was_run:
            ran = [run for run in cell.seeds if run.outcome != "not-run"]
            skipped = [run for run in cell.seeds if run.outcome == "not-run"]
            rates.append(_rate(cell, distinct(ran) + skipped, cell.runs))
    return sorted(rates, key=lambda rate: (natural(rate.smoke), natural(rate.stack), rate.place))


def table_rate(table: SeedTable) -> PassRate:
    return _rate(table, distinct_seeds(table), [table])


def _rate(of: Cell | SeedTable, seeds: _Runs, dated: Sequence[CellResult | SeedTable]) -> PassRate:
    copies = len(of.seeds) - len(seeds)
    controls: _Runs = of.controls
    if copies:
        ends = {(x.outcome, x.reason, x.return_before, x.return_after): x for x in controls}
        controls = list(ends.values())
    return PassRate(
        stack=of.stack,
        smoke=of.smoke,
        place=place_name(of.platform, of.device),
        seeds=seeds,
        controls=controls,
        copies=copies,
        finished=in_utc(map(finish_time, dated)),
        is_table=isinstance(of, SeedTable),
    )
