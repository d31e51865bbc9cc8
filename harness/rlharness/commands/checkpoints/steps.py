"""Running a smoke's `save` or `load` command as a job, and judging the numbers that it gives."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec.structs import replace

from rlharness.cells.plan import Cell
from rlharness.cells.reuse import Snapshot
from rlharness.commands.checkpoints.plan import with_commands
from rlharness.execution.job import Evidence, Executor, Fault, make_job
from rlharness.execution.local import failed_start
from rlharness.execution.run import Ran, run_job
from rlharness.locking.lockfiles import current_lock
from rlharness.logs.numbers import read_number
from rlharness.model.errors import BadInput, HarnessError
from rlharness.model.numbers import ROUNDING
from rlharness.model.progress import Progress
from rlharness.model.stacks import Smoke, Stack
from rlharness.registries.sources import Sources
from rlharness.system.files import MIB, read_text

SIZE_LIMIT = 16 * MIB
# An output near zero is a sum of larger terms, and carries their rounding.
_ROUNDING_OF_LARGEST = 1e-6
_MOST_NOISE = 1e-4  # or one huge output, such as a masked action's, would hide all the others


def read_outputs(path: Path, last_metric: str | None) -> list[float]:
    """The numbers in the file if the command wrote it, and otherwise its metric."""
    if path.is_file():
        words = re.findall(r"[^\s,\[\]]+", read_text(path, SIZE_LIMIT))
    else:
        words = [] if last_metric is None else [last_metric]
    if not words:
        raise BadInput(
            "it reported no outputs: write numbers to the file that RLHARNESS_OUTPUTS names, "
            "or print the smoke's metric"
        )
    numbers = []
    for word in words:
        if (number := read_number(word)) is None:
            raise BadInput(f"its outputs hold {word[:80]!r}, which is not a number")
        numbers.append(number)
    return numbers


def difference(saved: list[float], loaded: list[float]) -> str | None:
    """How the outputs differ by more than rounding, if they do. The saved ones are finite."""
    if len(saved) != len(loaded):
        return f"the count of outputs was {len(saved):,} when saved, and is {len(loaded):,}"
    noise = min(_ROUNDING_OF_LARGEST * max(map(abs, saved)), _MOST_NOISE)
    gaps = {
        index: math.inf if math.isnan(b) else abs(a - b)
        for index, (a, b) in enumerate(zip(saved, loaded, strict=True))
        if not math.isclose(a, b, rel_tol=ROUNDING, abs_tol=noise)
    }
    if not gaps:
        return None
    worst = max(gaps, key=gaps.__getitem__)
    change = f"was {saved[worst]:.6g} when saved, and is {loaded[worst]:.6g}"
    if len(saved) == 1:
        return f"the output {change}"
    return f"{len(gaps):,} of {len(saved):,} outputs changed; number {worst + 1} {change}"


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
