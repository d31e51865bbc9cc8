"""Making the runs that a comparison asks for, and keeping them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from msgspec import structs

from rlharness.cells.plan import Cell
from rlharness.cells.run import run_cell
from rlharness.commands.compare.answer import SmokeComparison
from rlharness.commands.compare.procedure import (
    AskedMargin,
    Plan,
    SideName,
    Wanted,
    compare_sides,
)
from rlharness.commands.compare.sides import LiveSide, RecordedSide, Side
from rlharness.execution.job import Executor
from rlharness.knowledge.base import Knowledge
from rlharness.knowledge.switches import switches_between
from rlharness.model.errors import BadInput, CannotRun
from rlharness.model.numbers import same_start
from rlharness.model.results import CellResult, Results
from rlharness.model.stacks import Smoke, with_variables
from rlharness.process.workers import Workers
from rlharness.scores.decision import MOST_SEEDS, USUAL_SEEDS
from rlharness.system.stored import write_results

# Not results.json, which `report` would gather: these runs may have had their variables changed.
RUNS_FILE = "runs.json"


@dataclass(kw_only=True)
class Comparer:
    sides: dict[SideName, Side]
    first_seed: int
    most_seeds: int | None
    error_rate: float  # for each smoke
    margin: AskedMargin | None
    out: Path
    executor: Executor
    watch: Callable[[str, str], None]  # a run's label and its status
    finish: Callable[[str, CellResult, Path], None]  # its label, its result and its folder
    knowledge: Knowledge = field(default_factory=Knowledge)
    _kept: dict[str, list[CellResult]] = field(default_factory=dict)

    def prepare(self, smoke: Smoke) -> Callable[[], SmokeComparison]:
        """Check what can be checked at once, and return the function that does the work."""
        live = {n: side.cell(smoke) for n, side in self.sides.items() if isinstance(side, LiveSide)}
        recorded = {
            name: side.by_seed(smoke.name)
            for name, side in self.sides.items()
            if isinstance(side, RecordedSide)
        }
        seeds = [self.first_seed + n for n in range(self.most_seeds or USUAL_SEEDS)]
        if recorded:
            shared = set.intersection(*map(set, recorded.values()))
            seeds = sorted(shared)[: self.most_seeds or MOST_SEEDS]
            if not seeds:
                raise BadInput(f"the recorded results have no run of {smoke.name} to compare")
        plan = Plan(
            smoke=smoke,
            seeds=seeds,
            repeated=next(iter(live), None),
            stops_early=not recorded,
            error_rate=self.error_rate,
            margin=self.margin,
        )
        return partial(self._compare, plan, live, recorded)

    def _compare(
        self,
        plan: Plan,
        live: dict[SideName, Cell],
        recorded: dict[SideName, dict[int, CellResult]],
    ) -> SmokeComparison:
        first: dict[SideName, CellResult] = {}

        def run(wanted: list[Wanted]) -> list[CellResult]:
            cells = [
                (f"{one.side}{'-again' * one.is_repeat}", replace(live[one.side], seed=one.seed))
                for one in wanted
                if one.side in live
            ]
            done = iter(self._run(cells))
            found = [next(done) if x.side in live else recorded[x.side][x.seed] for x in wanted]
            for one, result in zip(wanted, found, strict=True):
                first.setdefault(one.side, result)
            return found

        found = compare_sides(plan, run)
        found.crosses = self.knowledge.changes_between(first["a"].packages, first["b"].packages)
        if found.parting and "b" in live and not same_start(first["a"], first["b"]):
            self._try_switches(found, first["a"], first["b"], live["b"])
        return found

    def _try_switches(
        self, found: SmokeComparison, a: CellResult, b: CellResult, cell: Cell
    ) -> None:
        for switch in switches_between(a.packages, b.packages):
            smoke = structs.replace(
                cell.smoke, env=with_variables(cell.smoke.env, switch.variables.items())
            )
            [switched] = self._run([("b-switched", replace(cell, smoke=smoke, seed=a.seed))])
            if same_start(a, switched):
                found.restored_by = switch.variables
                found.notes.append(switch.why)
                return

    def _run(self, cells: list[tuple[str, Cell]]) -> list[CellResult]:
        """Each cell goes with the name of its folder."""
        with Workers(self.executor.capacity) as pool:

            def run(folder: str, cell: Cell) -> CellResult:
                label, out = f"{folder.upper()} {cell.label}", self.out / folder
                progress = pool.watched(partial(self.watch, label))
                result = run_cell(cell, out, progress=progress, executor=self.executor)
                self.finish(label, result, out)
                return result

            running = [pool.submit(run, *pair) for pair in cells]
            return [self._keep(x, job.result()) for (x, _), job in zip(cells, running, strict=True)]

    def _keep(self, folder: str, result: CellResult) -> CellResult:
        if result.outcome == "not-run" or result.reason == "build":
            raise CannotRun("system", f"side {folder[0].upper()}: {result.detail}")
        (kept := self._kept.setdefault(folder, [])).append(result)
        write_results(Results(cells=kept), self.out / folder / RUNS_FILE)
        return result
