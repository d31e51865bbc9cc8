"""A run's results on disk, kept up to date as each cell ends."""

from pathlib import Path

from rlharness.cells.plan import Cell
from rlharness.output import prepare_output
from rlharness.results import CellResult, Results, Shard, write_results


class Recording:
    """A cell counts as not run until it ends, so a run that is killed never looks whole."""

    def __init__(self, cells: list[Cell], out: Path, shard: Shard | None = None) -> None:
        self.out, self._shard = out, shard
        self._by_key = {cell.key: cell.unfinished() for cell in cells}
        prepare_output(out)

    @property
    def results(self) -> Results:
        return Results(shard=self._shard, cells=list(self._by_key.values()))

    def add(self, *results: CellResult) -> None:
        self._by_key |= {result.key: result for result in results}
        write_results(self.results, self.out / "results.json")

    def write_reports(self) -> None:
        from rlharness.reports import write_reports

        write_reports(self.results, self.out)
