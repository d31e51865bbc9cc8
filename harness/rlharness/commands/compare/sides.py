"""The two sides of a comparison: a stack, an interpreter, or results that were recorded."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from msgspec import structs

from rlharness.cells.plan import Cell, Selection, plan, smokes_of
from rlharness.environments.existing import usable_interpreter
from rlharness.execution.numerics import deterministic
from rlharness.locking.lockfiles import require_not_stale
from rlharness.locking.unlisted import names_project_lock, stack_or_lock
from rlharness.matrix.model import Matrix
from rlharness.model import names
from rlharness.model.errors import BadInput
from rlharness.model.results import CellResult
from rlharness.model.stacks import Smoke, Stack
from rlharness.model.targets import Device
from rlharness.system.git import commit_of
from rlharness.system.host import host_platform, target_here
from rlharness.system.stored import read_results

_DEVICES: dict[str, Device] = {"cpu": "cpu", "cuda": "cuda"}
_DETERMINISTIC = "deterministic"


@dataclass(frozen=True, kw_only=True)
class LiveSide:
    name: str
    matrix: Matrix
    on: Stack | Path
    device: Device
    variables: Mapping[str, str] = field(default_factory=dict)
    is_deterministic: bool = False

    def offered(self) -> list[str]:
        """The smokes that it is known to run."""
        if isinstance(self.on, Path):
            cells = plan(self.matrix, Selection(python=str(self.on), device=self.device))
            return [cell.smoke.name for cell in cells]
        smokes = smokes_of(self.matrix, self.on, self.device)
        return [smoke.name for smoke in smokes if smoke.tier == "short"]

    def cell(self, smoke: Smoke) -> Cell:
        smoke = structs.replace(smoke, env={**smoke.env, **self.variables})
        if isinstance(self.on, Stack):
            require_not_stale(self.on, target_here(self.device))
        return Cell(
            matrix=self.matrix,
            stack=self.on if isinstance(self.on, Stack) else usable_interpreter(self.on, [smoke]),
            smoke=deterministic(smoke) if self.is_deterministic else smoke,
            device=self.device,
            platform=target_here().platform if isinstance(self.on, Stack) else host_platform(),
            commit=commit_of(self.matrix.folder),
        )


@dataclass(frozen=True)
class RecordedSide:
    name: str
    runs: list[CellResult]

    def offered(self) -> list[str]:
        return list(dict.fromkeys(run.smoke for run in self.runs))

    def by_seed(self, smoke: str) -> dict[int, CellResult]:
        return {run.seed: run for run in self.runs if run.smoke == smoke}


Side = LiveSide | RecordedSide


def second_side(matrix: Matrix, a: str, words: Sequence[str]) -> tuple[str, Sequence[str]]:
    """B and the smokes, where B may be left out. It is then A, or the stack that A recorded."""
    agents = [smoke.agent for smoke in matrix.smokes.values() if smoke.agent]
    is_smoke = words and names.find(words[0], [*matrix.smokes, *agents])
    if words and (words[0] in matrix.known_stacks or not is_smoke):
        return words[0], words[1:]
    if isinstance(side := _read_side(matrix, a, "cpu"), RecordedSide):
        stacks = {run.stack for run in side.runs}
        if len(stacks) == 1 and stacks <= matrix.known_stacks.keys():
            return stacks.pop(), words
    return a, words


def read_sides(
    matrix: Matrix,
    texts: Sequence[str],
    device: Device,
    variables: Sequence[Mapping[str, str]],
    *,
    is_deterministic: bool,
) -> tuple[Side, Side]:
    sides = [_read_side(matrix, text, device) for text in texts]
    for place, (side, its_variables) in enumerate(zip(sides, variables, strict=True)):
        if isinstance(side, LiveSide):
            fixed = is_deterministic or side.is_deterministic
            sides[place] = replace(side, variables=its_variables, is_deterministic=fixed)
        elif its_variables:
            raise BadInput(f"{side.name} holds results, so it cannot be given variables")
        else:
            sides[place] = _narrowed(side, sides[1 - place], device)
    return sides[0], sides[1]


def _read_side(matrix: Matrix, text: str, device: Device) -> Side:
    """`text` may end in `:cuda`, `:deterministic` or, after results, `:STACK`."""
    name, *suffixes = [text] if Path(text).exists() else text.split(":")
    if name.lower() in _DEVICES and name not in matrix.known_stacks and matrix.default_stack:
        name, suffixes = matrix.default_stack, [name, *suffixes]
    path = Path(name).expanduser()
    file = path / "results.json" if path.is_dir() else path
    if name not in matrix.known_stacks and file.suffix.lower() == ".json" and file.is_file():
        return _recorded(text, file, suffixes)
    chosen = [names.choose(word, [*_DEVICES, _DETERMINISTIC], "suffix") for word in suffixes]
    device = next((_DEVICES[word] for word in chosen if word in _DEVICES), device)
    is_path = path.exists() or shutil.which(name) or "/" in name
    is_stack = name in matrix.known_stacks or names_project_lock(matrix, name)
    on = path if is_path and not is_stack else stack_or_lock(matrix, name)
    if isinstance(on, Stack) and device not in on.devices:
        raise BadInput(f"the stack {on.id} has no variant for {device}")
    fixed = _DETERMINISTIC in chosen
    return LiveSide(name=text, matrix=matrix, on=on, device=device, is_deterministic=fixed)


def _recorded(text: str, file: Path, suffixes: list[str]) -> RecordedSide:
    runs = [x for x in read_results(file).cells if x.outcome != "not-run" and not x.control]
    for word in suffixes:
        known = {name for run in runs for name in (run.stack, run.device, run.platform)}
        chosen = names.choose(word, known, "stack or device", str(file))
        runs = [run for run in runs if chosen in (run.stack, run.device, run.platform)]
    if not runs:
        raise BadInput(f"{file} holds no cell that was run")
    return RecordedSide(text, runs)


def _narrowed(side: RecordedSide, other: Side, device: Device) -> RecordedSide:
    """Of results from several stacks or targets, those that are like the other side."""
    runs = side.runs
    stack = other.on.id if isinstance(other, LiveSide) and isinstance(other.on, Stack) else None
    device = other.device if isinstance(other, LiveSide) else device
    for key, wanted in (("stack", stack), ("device", device), ("platform", host_platform())):
        runs = [run for run in runs if getattr(run, key) == wanted] or runs
        if len(found := sorted({getattr(run, key) for run in runs})) > 1:
            raise BadInput(
                f"{side.name} holds results of several {key}s ({', '.join(found)}): "
                f"name one, as in {side.name}:{found[0]}"
            )
    return RecordedSide(side.name, runs)


def smokes_to_compare(matrix: Matrix, sides: Sequence[Side], wanted: Sequence[str]) -> list[Smoke]:
    """A smoke that is named need not be listed by the stacks. Otherwise both sides must have it."""

    def shared() -> list[Smoke]:
        first, second = (side.offered() for side in sides)
        smokes = [matrix.smokes[name] for name in first if name in second and name in matrix.smokes]
        return [smoke for smoke in smokes if smoke.module or smoke.metric]

    agents = [smoke.agent for smoke in matrix.smokes.values() if smoke.agent]
    chosen = [] if wanted else shared()
    for word in wanted:
        name = names.choose(word, [*matrix.smokes, *agents], "agent or smoke")
        named = [matrix.smokes[name]] if name in matrix.smokes else []
        if not (found := named or [smoke for smoke in shared() if smoke.agent == name]):
            raise BadInput(f"the two sides have no smoke of {name} in common: name a smoke")
        if not (found[0].module or found[0].metric):
            raise BadInput(f"the smoke {name} has no `metric`, so it gives no number to compare")
        chosen += [] if found[0] in chosen else found[:1]
    if not chosen:
        raise BadInput(
            "the two sides have no smoke in common that gives a number: name one, and if it is a "
            "command, give it a `metric`"
        )
    return chosen


def left_out(sides: Sequence[Side], chosen: Sequence[Smoke]) -> list[str]:
    """The smokes whose numbers are recorded, and which the other side does not run unasked."""
    runs = (run for side in sides if isinstance(side, RecordedSide) for run in side.runs)
    return sorted({run.smoke for run in runs if run.curve} - {smoke.name for smoke in chosen})
