"""A run's results on disk, kept up to date as each cell ends."""

import time
from pathlib import Path

from msgspec.structs import replace

from rlharness.cells.plan import Cell
from rlharness.model.results import CellResult, Results, Shard
from rlharness.system.stored import read_earlier_results, write_results


class Recording:
    """A cell counts as not run until it ends, so a run that is killed never looks whole.

    The folder's seed tables and checkpoint pairs are kept.
    """

    def __init__(self, cells: list[Cell], out: Path, shard: Shard | None = None) -> None:
        self.out, self._shard = out, shard
        self._by_key = {cell.run_key: cell.unfinished() for cell in cells}
        self._earlier, self._reports_due = read_earlier_results(out), 0.0

    @property
    def results(self) -> Results:
        return Results(shard=self._shard, cells=list(self._by_key.values()))

    @property
    def _stored(self) -> Results:
        pairs, tables = self._earlier.checkpoints, self._earlier.seed_tables
        return replace(self.results, checkpoints=pairs, seed_tables=tables)

    def add(self, *results: CellResult) -> None:
        self._by_key |= {result.run_key: result for result in results}
        # The reports go first, so that no kill leaves green ones beside a failure. Only passes
        # may wait, since a long run's reports take a while to write.
        if time.monotonic() > self._reports_due or any(r.outcome != "pass" for r in results):
            self.write_reports()
        write_results(self._stored, self.out / "results.json")

    def write_reports(self) -> None:
        from rlharness.reports import write_reports

        write_reports(self._stored, self.out)
        self._reports_due = time.monotonic() + 10
