"""Running a smoke's `save` or `load` command as a job, and judging it."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec.structs import replace

from rlharness.cells.plan import Cell
from rlharness.cells.reuse import Snapshot
from rlharness.commands.checkpoints.outputs import read_outputs
from rlharness.commands.checkpoints.plan import with_commands
from rlharness.execution.evidence import Evidence, Fault
from rlharness.execution.job import Executor, make_job
from rlharness.execution.local import failed_start
from rlharness.execution.run import Ran, run_job
from rlharness.locking.lockfiles import current_lock
from rlharness.model.errors import BadInput, HarnessError
from rlharness.model.progress import Progress
from rlharness.model.stacks import Smoke, Stack
from rlharness.registries.sources import Sources


class Ending(NamedTuple):
    evidence: Evidence
    outputs: list[float]
    fault: Fault | None = None
    is_machines_fault: bool = False
    before: Snapshot | None = None  # what it started from


@dataclass(frozen=True)
class Step:
    name: Literal["save", "load"]
    cell: Cell
    scratch: Path

    @property
    def checkpoint(self) -> Path:
        return self.scratch / "checkpoint"

    @property
    def _outputs(self) -> Path:
        return self.scratch / "outputs"

    def run(self, executor: Executor, log: Path, progress: Progress) -> Ending:
        self.checkpoint.mkdir(exist_ok=True)
        ran, before = self._run(executor, log, progress)
        return self._ending(ran)._replace(before=before)

    def _ending(self, ran: Ran) -> Ending:
        # A metric's bounds are for the training. Here it is only a number to compare.
        evidence = ran.evidence
        verdict = Ran(replace(ran.smoke, metric=None), evidence).verdict
        if verdict.fault:
            return Ending(evidence, [], verdict.fault, verdict.outcome == "not-run")
        try:
            outputs = read_outputs(self._outputs, evidence.training.last_metric)
        except BadInput as error:
            return Ending(evidence, [], Fault("no-outputs", str(error)))
        return Ending(evidence, outputs, self._unusable(outputs) if self.name == "save" else None)

    def _unusable(self, outputs: list[float]) -> Fault | None:
        if not self.checkpoint.is_dir() or not any(self.checkpoint.iterdir()):
            return Fault("nothing-saved", "it left the folder in RLHARNESS_CHECKPOINT empty")
        if not all(map(math.isfinite, outputs)):
            return Fault("not-finite", "an output of the policy that it saved is not finite")
        return None

    def _smoke(self) -> Smoke:
        smoke = self.cell.smoke
        places = {"RLHARNESS_CHECKPOINT": self.checkpoint, "RLHARNESS_OUTPUTS": self._outputs}
        return replace(
            smoke,
            command=smoke.save if self.name == "save" else smoke.load,
            env=smoke.env | {name: str(path) for name, path in places.items()},
            module=None,
            args=[],
            run_for=None,
            progress=None,
            stall=None,
        )

    def _run(
        self, executor: Executor, log: Path, progress: Progress
    ) -> tuple[Ran, Snapshot | None]:
        cell, stack, project = self.cell, self.cell.stack, self.cell.matrix.folder
        assert isinstance(stack, Stack)
        try:
            locked = stack, current_lock(stack, cell.target, progress)
            before = Snapshot(with_commands(cell))
            job = make_job(cell.smoke, locked, cell.target, project)  # with its module's files
        except (HarnessError, OSError) as error:
            sources = Sources.of(stack, cell.device)
            evidence = failed_start(error, cell.smoke, cell.target, project, sources, log)
            return Ran(self._smoke(), evidence), None
        return run_job(replace(job, smoke=self._smoke()), executor, log, progress), before
