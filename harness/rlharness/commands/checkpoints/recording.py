"""A run's checkpoint pairs on disk, kept up to date as each one ends."""

from pathlib import Path

from msgspec.structs import replace

from rlharness.model.results import PairResult
from rlharness.reports import write_reports
from rlharness.system.stored import read_earlier_results, write_results


class PairRecording:
    """A pair counts as not run until it ends. Any cells in the folder's results are kept."""

    def __init__(self, planned: list[PairResult], out: Path) -> None:
        self._out, self._by_key = out, {pair.key: pair for pair in planned}
        self.earlier = read_earlier_results(out)

    @property
    def pairs(self) -> list[PairResult]:
        return list(self._by_key.values())

    def add(self, *pairs: PairResult) -> None:
        self._by_key |= {pair.key: pair for pair in pairs}
        results = replace(self.earlier, checkpoints=self.pairs)
        write_reports(results, self._out)
        write_results(results, self._out / "results.json")
