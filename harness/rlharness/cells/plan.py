"""From what the user asked for to a list of cells."""

from dataclasses import dataclass, field
from pathlib import Path

from msgspec import Struct

from rlharness import names
from rlharness.cells.external import usable_interpreter
from rlharness.errors import BadInput
from rlharness.matrix.model import Device, Matrix, Smoke, Stack
from rlharness.results import EXTERNAL, CellResult
from rlharness.stacks.interpreter import Interpreter
from rlharness.stacks.locks import require_not_stale

FROZEN = "frozen"


class Selection(Struct, kw_only=True):
    names: list[str] = []  # agents or smokes
    stacks: list[str] = []
    all_stacks: bool = False
    device: Device = "cpu"
    python: str | None = None
    seed: int = 0
    seeds: int = 1
    control: str | None = None


@dataclass(frozen=True, kw_only=True)
class Cell:
    matrix: Matrix = field(repr=False)
    stack: Stack | Interpreter = field(repr=False)  # an interpreter under --python
    smoke: Smoke
    device: Device = "cpu"
    seed: int = 0
    control: str | None = None

    @property
    def stack_id(self) -> str:
        return self.stack.id if isinstance(self.stack, Stack) else EXTERNAL

    @property
    def expect(self) -> str | None:
        return self.stack.expect.get(self.smoke.name) if isinstance(self.stack, Stack) else None

    @property
    def key(self) -> tuple[str, str, str, int, str]:
        return self.stack_id, self.smoke.name, self.device, self.seed, self.control or ""

    @property
    def label(self) -> str:
        seed = f"seed{self.seed}" if self.seed else None
        parts = [self.stack_id, self.smoke.name, self.device, seed, self.control]
        return " ".join(filter(None, parts))

    def unfinished(self) -> CellResult:
        return CellResult(
            stack=self.stack_id,
            agent=self.smoke.agent,
            smoke=self.smoke.name,
            device=self.device,
            seed=self.seed,
            control=self.control,
            expect=self.expect,
            outcome="not-run",
            reason="interrupted",
            detail="the run ended before this cell did: add --resume to finish it",
        )


def smokes_of(matrix: Matrix, stack: Stack, device: Device) -> list[Smoke]:
    if device not in stack.devices:
        return []
    served = stack.cuda.smokes if stack.cuda and device == "cuda" else None
    smokes = [matrix.smokes[name] for name in stack.smokes if served is None or name in served]
    return [smoke for smoke in smokes if device in (smoke.devices or [device])]


def plan(matrix: Matrix, selection: Selection) -> list[Cell]:
    """Never empty, and never on a stale lock."""
    agents = [smoke.agent for smoke in matrix.smokes.values() if smoke.agent]
    wanted = [names.choose(n, [*matrix.smokes, *agents], "agent or smoke") for n in selection.names]
    controls = [FROZEN, *(c for smoke in matrix.smokes.values() for c in smoke.controls)]
    control = selection.control and names.choose(selection.control, controls, "control")
    pairs: list[tuple[Stack | Interpreter, Smoke]]
    if selection.python is not None:
        pairs = list(_on_interpreter(matrix, selection, wanted, control))
    else:
        pairs = list(_on_stacks(matrix, selection, wanted, control))
    return [
        Cell(matrix=matrix, stack=on, smoke=smoke, device=selection.device, seed=n, control=control)
        for on, smoke in pairs
        for n in range(selection.seed, selection.seed + selection.seeds)
    ]


def _pick(smokes: list[Smoke], wanted: list[str], control: str | None) -> list[Smoke]:
    """An agent picks the first of its smokes, and no name picks them all."""
    smokes = [smoke for smoke in smokes if control in (None, FROZEN, *smoke.controls)]
    picked: dict[str, Smoke] = {}
    for name in wanted:
        named = [s for s in smokes if s.name == name] or [s for s in smokes if s.agent == name]
        picked |= {smoke.name: smoke for smoke in named[:1]}
    return list(picked.values()) if wanted else smokes


def _chosen_stacks(matrix: Matrix, selection: Selection) -> list[Stack]:
    if selection.all_stacks and selection.stacks:
        raise BadInput("give either --all or --stack")
    if selection.stacks:
        return list({s.id: s for s in map(matrix.stack, selection.stacks)}.values())
    if matrix.default_stack is None:
        raise BadInput(f"{matrix.path.name} has no stacks")
    if selection.all_stacks:
        return list(matrix.stacks.values())
    return [matrix.stack(matrix.default_stack)]


def _on_stacks(
    matrix: Matrix, selection: Selection, wanted: list[str], control: str | None
) -> list[tuple[Stack, Smoke]]:
    device = selection.device

    def picked(stacks: list[Stack], wanted: list[str]) -> list[tuple[Stack, Smoke]]:
        return [
            (stack, smoke)
            for stack in stacks
            for smoke in _pick(smokes_of(matrix, stack, device), wanted, control)
        ]

    stacks = _chosen_stacks(matrix, selection)
    for group in [[name] for name in wanted] or [[]]:
        if not picked(stacks, group):
            everywhere = picked(list(matrix.stacks.values()), group)
            others = dict.fromkeys(s.id for s, smoke in everywhere if smoke.name not in s.expect)
            raise BadInput(
                f"nothing to run: no {' '.join([*group, 'cell'])} on {device}"
                + (f" with the control {control}" if control else "")
                + f" in {'any stack' if selection.all_stacks else ', '.join(s.id for s in stacks)}"
                + (f"; try --stack with one of {', '.join(others)}" if others else "")
            )
    pairs = picked(stacks, wanted)
    for stack in {stack.id: stack for stack, _ in pairs}.values():
        require_not_stale(stack, device)
    return pairs


def _on_interpreter(
    matrix: Matrix, selection: Selection, wanted: list[str], control: str | None
) -> list[tuple[Interpreter, Smoke]]:
    """The smokes that this interpreter has the packages for. Known faults are left to be named."""
    assert selection.python is not None
    if selection.all_stacks or selection.stacks:
        raise BadInput("--python takes the place of a stack: leave out --stack and --all")
    stacks = matrix.stacks.values()
    never_green = {n for s in stacks for n in s.expect} - {
        n for s in stacks for n in s.smokes if n not in s.expect
    }
    own = {name for stack in stacks for name in stack.smokes} - never_green
    own |= matrix.smokes.keys() - (matrix.bundled or matrix).smokes.keys()
    smokes = [
        smoke
        for smoke in matrix.smokes.values()
        if selection.device in (smoke.devices or [selection.device])
        and (smoke.name in wanted or smoke.agent in wanted or (not wanted and smoke.name in own))
    ]
    smokes.sort(key=lambda smoke: (smoke.name not in own, smoke.name in never_green))
    interpreter = usable_interpreter(Path(selection.python), smokes)
    lacking = {s.name: sorted(set(s.imports) - set(interpreter.modules)) for s in smokes}
    usable = [smoke for smoke in smokes if not lacking[smoke.name]]
    for group in [[name] for name in wanted] or [[]]:
        if not _pick(usable, group, control):
            concerned = [s for s in smokes if not group or group[0] in (s.name, s.agent)]
            needs = [
                f"{s.name} needs {', '.join(lacking[s.name])}" for s in concerned if lacking[s.name]
            ]
            raise BadInput(
                f"nothing to run in {selection.python}: {'; '.join(needs) or 'no smoke fits'}"
            )
    return [(interpreter, smoke) for smoke in _pick(usable, wanted, control)]
