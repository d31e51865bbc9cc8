"""From what the user asked for to the cells that save, and the pairs that they make."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec

from rlharness.cells.fingerprint import inputs_of
from rlharness.cells.plan import Cell, Selection, plan, smokes_of, stacks_of
from rlharness.execution.job import source_files
from rlharness.matrix.model import Matrix
from rlharness.model import names
from rlharness.model.errors import BadInput
from rlharness.model.results import PairResult
from rlharness.model.stacks import Smoke, Stack
from rlharness.system.files import digest_of, file_digest


def plan_savers(
    matrix: Matrix, wanted: Sequence[str], ids: Sequence[str], all_stacks: bool
) -> list[Cell]:
    """A cell for each smoke that has `save` and `load`, in each chosen stack that lists it."""
    stacks = stacks_of(matrix, [], ids, all_stacks, "cpu")
    agents = [smoke.agent for smoke in matrix.smokes.values() if smoke.agent]
    chosen = [names.choose(name, [*matrix.smokes, *agents], "agent or smoke") for name in wanted]
    cells = []
    for name in chosen or [""]:
        found = [(stack, smoke) for stack in stacks for smoke in _saving(matrix, stack, name)]
        # A stack that is known not to train a smoke is tried only if it is named.
        found = [(stack, smoke) for stack, smoke in found if ids or smoke.name not in stack.expect]
        if not found:
            raise _nothing_to_save(matrix, name)
        for stack, smoke in found:
            cells += plan(matrix, Selection(names=[smoke.name], stacks=[stack.id]))
    return list({cell.run_key: cell for cell in cells}.values())


def _saving(matrix: Matrix, stack: Stack, name: str) -> list[Smoke]:
    smokes = smokes_of(matrix, stack, "cpu")
    return [smoke for smoke in smokes if smoke.save and name in ("", smoke.name, smoke.agent)]


def _nothing_to_save(matrix: Matrix, name: str) -> BadInput:
    others = [stack.id for stack in matrix.stacks.values() if _saving(matrix, stack, name)]
    advice = f"try --stack with {', '.join(others)}" if others else "add them in matrix.toml"
    smoke = f"{name} smoke" if name else "smoke"
    return BadInput(f"nothing to run: no {smoke} of these stacks has `save` and `load`; {advice}")


def pairs_of(cells: Sequence[Cell]) -> list[tuple[Cell, Cell]]:
    """Each saver with each loader of the same smoke, itself included."""
    return [(a, b) for a in cells for b in cells if a.smoke.name == b.smoke.name]


def unfinished(saver: Cell, loader: Cell) -> PairResult:
    return PairResult(
        smoke=saver.smoke.name,
        platform=saver.platform,
        saver=saver.stack_id,
        loader=loader.stack_id,
        outcome="not-run",
        reason="interrupted",
        detail="the run ended before this pair did: add --resume to finish it",
    )


def with_commands(cell: Cell) -> Cell:
    """So that the files that `save` and `load` name count as the smoke's own."""
    smoke = cell.smoke
    args = [*smoke.args, *smoke.save, *smoke.load]
    return replace(cell, smoke=msgspec.structs.replace(smoke, args=args))


def fingerprint(cell: Cell) -> str | None:
    """A hash of all that saving and loading depend on, or None if that cannot be listed."""
    smoke = cell.smoke
    if (inputs := inputs_of(with_commands(cell))) is None:
        return None
    staged = source_files(smoke, cell.matrix.folder) if smoke.module else {}
    return digest_of([inputs, {name: file_digest(path) for name, path in staged.items()}])
