"""From what the user asked for to a list of cells."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from rlharness.environments.existing import usable_interpreter
from rlharness.execution.numerics import deterministic
from rlharness.locking.lockfiles import require_not_stale
from rlharness.matrix.model import Matrix
from rlharness.model import names
from rlharness.model.errors import BadInput
from rlharness.model.interpreter import Interpreter
from rlharness.model.results import EXTERNAL, CellResult, RunKey
from rlharness.model.stacks import Smoke, Stack, Tier
from rlharness.model.targets import DEFAULT_PLATFORM, Device, Target
from rlharness.system.git import commit_of
from rlharness.system.gpus import visible_cards
from rlharness.system.host import host_platform, target_here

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
    deterministic: bool = False
    tier: Tier = "short"
    dry_run: bool = False
    cards: list[str] = []  # the compute capabilities that a dry run must find code for


@dataclass(frozen=True, kw_only=True)
class Cell:
    matrix: Matrix = field(repr=False)
    stack: Stack | Interpreter = field(repr=False)  # an interpreter under --python
    smoke: Smoke
    device: Device = "cpu"
    seed: int = 0
    control: str | None = None
    platform: str = DEFAULT_PLATFORM
    commit: str | None = None  # noted when the run is planned, before it writes anything
    dry_run_cards: list[str] | None = None  # in a dry run, those that the lock must serve

    @property
    def target(self) -> Target:
        return Target(self.platform, self.device)

    @property
    def run_key(self) -> RunKey:
        return self.unfinished().run_key

    @property
    def stack_id(self) -> str:
        return self.stack.id if isinstance(self.stack, Stack) else EXTERNAL

    @property
    def expect(self) -> str | None:
        return self.stack.expect.get(self.smoke.name) if isinstance(self.stack, Stack) else None

    @property
    def key(self) -> tuple[str, str, str, int, str]:
        return self.unfinished().key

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
            description=self.smoke.description,
            task=self.smoke.task,
            best=self.smoke.best,
            tier=self.smoke.tier,
            platform=self.platform,
            device=self.device,
            seed=self.seed,
            control=self.control,
            expect=self.expect,
            commit=self.commit,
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
    """The cells that a selection names. It raises if there is none, or if a lock is stale."""
    if selection.dry_run and selection.device != "cuda":
        raise BadInput("--dry-run checks a CUDA lock without a GPU: add --device cuda")
    if selection.cards and not selection.dry_run:
        raise BadInput("--card names a card that is not here, so it needs --dry-run")
    agents = [smoke.agent for smoke in matrix.smokes.values() if smoke.agent]
    wanted = [names.choose(n, [*matrix.smokes, *agents], "agent or smoke") for n in selection.names]
    controls = [FROZEN, *(c for smoke in matrix.smokes.values() for c in smoke.controls)]
    control = selection.control and names.choose(selection.control, controls, "control")
    selection = replace(selection, names=wanted, control=control)
    pairs: list[tuple[Stack | Interpreter, Smoke]]
    if selection.python is not None:
        pairs = list(_on_interpreter(matrix, selection))
    else:
        pairs = list(_on_stacks(matrix, selection))
    platform = target_here().platform if selection.python is None else host_platform()
    cell = partial(Cell, matrix=matrix, platform=platform, device=selection.device, control=control)
    commit = commit_of(matrix.folder)
    cards = (selection.cards or visible_cards()) if selection.dry_run else None
    if selection.deterministic:
        pairs = [(on, deterministic(smoke)) for on, smoke in pairs]
    return [
        cell(stack=on, smoke=smoke, seed=n, commit=commit, dry_run_cards=cards)
        for on, smoke in pairs
        for n in range(selection.seed, selection.seed + selection.seeds)
    ]


def stacks_of(
    matrix: Matrix, wanted: Sequence[str], ids: Sequence[str], all_stacks: bool, device: Device
) -> list[Stack]:
    """The stacks that `smoke` would build for these flags. With no names, it needs no smoke."""
    selection = Selection(names=[*wanted], stacks=[*ids], all_stacks=all_stacks, device=device)
    if wanted:
        cells = plan(matrix, selection)
        return [*{x.stack_id: x.stack for x in cells if isinstance(x.stack, Stack)}.values()]
    stacks = [x for x in _chosen_stacks(matrix, selection) if device in x.devices or not all_stacks]
    if not stacks:
        raise BadInput(f"no stack of {matrix.path.name} has a variant for {device}")
    return stacks


def _pick(smokes: list[Smoke], wanted: list[str], selection: Selection) -> list[Smoke]:
    """The smokes that are named, the first smoke of each agent that is named, or else all.

    Only its own name brings in a smoke of another tier.
    """
    smokes = [
        smoke
        for smoke in smokes
        if selection.control in (None, FROZEN, *smoke.controls)
        and (smoke.tier == selection.tier or smoke.name in wanted)
    ]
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
    if selection.all_stacks or selection.tier == "long":  # few stacks have long smokes
        return list(matrix.stacks.values())
    return [matrix.stack(matrix.default_stack)]


def _on_stacks(matrix: Matrix, selection: Selection) -> list[tuple[Stack, Smoke]]:
    wanted, device, control = selection.names, selection.device, selection.control

    def picked(stacks: list[Stack], wanted: list[str]) -> list[tuple[Stack, Smoke]]:
        return [
            (stack, smoke)
            for stack in stacks
            for smoke in _pick(smokes_of(matrix, stack, device), wanted, selection)
        ]

    stacks = _chosen_stacks(matrix, selection)
    for group in [[name] for name in wanted] or [[]]:
        if not picked(stacks, group):
            everywhere = picked(list(matrix.stacks.values()), group)
            others = dict.fromkeys(s.id for s, smoke in everywhere if smoke.name not in s.expect)
            raise BadInput(
                f"nothing to run: no {' '.join([*group, 'cell'])} on {device}"
                + (" of the long tier" if selection.tier == "long" else "")
                + (f" with the control {control}" if control else "")
                + f" in {'any stack' if selection.all_stacks else ', '.join(s.id for s in stacks)}"
                + (f"; try --stack with one of {', '.join(others)}" if others else "")
            )
    pairs = picked(stacks, wanted)
    for stack in {stack.id: stack for stack, _ in pairs}.values():
        require_not_stale(stack, target_here(device))
    return pairs


def _on_interpreter(matrix: Matrix, selection: Selection) -> list[tuple[Interpreter, Smoke]]:
    """The smokes whose imports this interpreter has. Known-bad ones run only if named."""
    assert selection.python is not None
    if selection.all_stacks or selection.stacks:
        raise BadInput("--python takes the place of a stack: leave out --stack and --all")
    stacks, wanted = matrix.stacks.values(), selection.names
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
        if not _pick(usable, group, selection):
            concerned = [s for s in smokes if not group or group[0] in (s.name, s.agent)]
            needs = [
                f"{s.name} needs {', '.join(lacking[s.name])}" for s in concerned if lacking[s.name]
            ]
            raise BadInput(
                f"nothing to run in {selection.python}: {'; '.join(needs) or 'no smoke fits'}"
            )
    return [(interpreter, smoke) for smoke in _pick(usable, wanted, selection)]
