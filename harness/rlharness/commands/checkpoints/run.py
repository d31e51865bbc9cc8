"""Running and recording every pair: each stack with its own checkpoint, then with the others'."""

from collections.abc import Callable, Generator
from concurrent.futures import as_completed
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from rlharness.cells.plan import Cell
from rlharness.cells.reuse import Records
from rlharness.commands.checkpoints.pairs import PairRunner, Saved, joint_fingerprint
from rlharness.commands.checkpoints.plan import pairs_of, unfinished, with_commands
from rlharness.execution.job import Executor
from rlharness.model.results import PairKey, PairResult
from rlharness.process.workers import Workers
from rlharness.reports import write_reports
from rlharness.system.stored import read_earlier_results, write_results


def run_pairs(
    cells: list[Cell],
    out: Path,
    executor: Executor,
    reused: list[PairResult],
    watch: Callable[[PairResult, str], None] = lambda pair, status: None,
) -> Generator[PairResult, None, None]:
    """Yield each pair that is not reused. Closing the iterator, as Ctrl-C does, ends the rest."""
    runner, done = PairRunner(out, executor), {pair.key: pair for pair in reused}
    waiting = [pair for pair in pairs_of(cells) if _key(*pair) not in done]

    def run(saver: Cell, loader: Cell) -> PairResult:
        progress = pool.watched(partial(watch, unfinished(saver, loader)))
        if saver is loader:
            return runner.own(saver, progress)
        owns = done[_key(saver, saver)], done[_key(loader, loader)]
        return runner.across(saver, loader, owns, progress)

    with Workers(executor.capacity) as pool:
        for own in (True, False):
            running = [pool.submit(run, a, b) for a, b in waiting if (a is b) == own]
            for future in as_completed(running):
                pair = future.result()
                done[pair.key] = pair
                yield pair


def reusable(cells: list[Cell], out: Path, earlier: list[PairResult]) -> list[PairResult]:
    """The earlier pairs that still hold. A stack that must save again has all its pairs run."""
    finished = {pair.key: pair for pair in earlier if pair.outcome != "not-run"}
    records, owns = Records(out), {}

    def holds(pair: PairResult, step: str, cell: Cell) -> bool:
        return records.why_changed(with_commands(cell), (pair.key, step), None) is None

    for cell in cells:
        own, record = finished.get(_key(cell, cell)), Saved(cell, out).record()
        is_saved = own and record and own.fingerprint == record.fingerprint
        if own and is_saved and holds(own, "save", cell) and holds(own, "load", cell):
            owns[cell.run_key] = own
    kept = list(owns.values())
    for saver, loader in pairs_of([cell for cell in cells if cell.run_key in owns]):
        pair = finished.get(_key(saver, loader))
        now = joint_fingerprint(owns[saver.run_key], owns[loader.run_key])
        if pair and not pair.is_own and pair.fingerprint == now and holds(pair, "load", loader):
            kept.append(pair)
    return kept


def _key(saver: Cell, loader: Cell) -> PairKey:
    return unfinished(saver, loader).key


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
