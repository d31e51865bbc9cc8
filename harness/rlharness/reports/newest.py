"""The newest stack that works, for each agent on each framework and for each command."""

import shlex
from collections import defaultdict
from dataclasses import dataclass

from rlharness.reports.cells import (
    AGENTS,
    FRAMEWORKS,
    WORKING,
    Cell,
    Status,
    listed_order,
)
from rlharness.reports.text import natural
from rlharness.reports.versions import StackOrder, headline, order_stacks

_LEADING = {"acme_tf": ("TensorFlow", "jax"), "rllib": ("ray", "TensorFlow")}


@dataclass(frozen=True)
class Answer:
    subject: str  # an agent, or a command's smoke
    framework: str
    best: Cell | None
    tried: list[Cell]
    order: StackOrder

    @property
    def title(self) -> str:
        return AGENTS.get(self.subject, self.subject) if self.framework else self.subject

    @property
    def framework_title(self) -> str:
        return FRAMEWORKS.get(self.framework, self.framework) if self.framework else "command"

    @property
    def command(self) -> str:
        if self.best is None:
            return ""
        device = [] if self.best.device == "cpu" else ["--device", self.best.device]
        return shlex.join(["rlharness", "env", self.best.stack, "DIR", *device])

    @property
    def versions(self) -> str:
        packages = self.best.packages if self.best else {}
        found = headline(packages)
        leading = ("Python", *_LEADING.get(self.framework, ("jax", "jaxlib")))
        shown = {name: found[name] for name in leading if name in found}
        shown |= self.order.versions(packages)
        return ", ".join(f"{name} {version}" for name, version in shown.items())

    @property
    def targets(self) -> list[str]:
        """Where the best stack passed the same smoke."""
        best = self.best
        return [c.target for c in self._beside_best if best and c.smoke == best.smoke and _works(c)]

    @property
    def exceptions(self) -> list[Cell]:
        """The agent's other cells that fail on the best stack."""
        return [c for c in self._beside_best if c.status in (Status.FAIL, Status.KNOWN_BAD)]

    @property
    def why_none(self) -> str:
        if any(cell.external and cell.status in WORKING for cell in self.tried):
            return "passed only outside a lock"
        if all(cell.status in (Status.NOT_RUN, Status.CONTROL) for cell in self.tried):
            return "not run"
        if any(cell.status is Status.FIXED for cell in self.tried):
            return "passed only where it is expected to fail"
        if any(cell.status is Status.UNCONFIRMED for cell in self.tried):
            return "passed, but its use of the GPU was not confirmed"
        if any(run.outcome == "pass" for cell in self.tried for run in cell.seeds):
            return "no locked stack passed on every seed"
        return "no locked stack passed"

    @property
    def _beside_best(self) -> list[Cell]:
        return [cell for cell in self.tried if self.best and cell.stack == self.best.stack]


def newest_working(cells: list[Cell]) -> list[Answer]:
    groups = defaultdict(list)
    for cell in cells:
        subject = cell.agent if cell.agent and cell.framework else cell.smoke
        groups[subject, cell.framework].append(cell)
    answers = [_answer(*key, tried) for key, tried in groups.items()]
    return sorted(
        answers,
        key=lambda a: (listed_order(AGENTS, a.subject), listed_order(FRAMEWORKS, a.framework)),
    )


def _works(cell: Cell) -> bool:
    is_locked = not cell.external and cell.deciding.lock_sha256 is not None
    return is_locked and cell.status in (Status.PASS, Status.UPDATES)


def _answer(subject: str, framework: str, tried: list[Cell]) -> Answer:
    """Learning outranks age. Among stacks of one age, the least troubled is best."""
    failing = {cell.stack for cell in tried if cell.status in (Status.FAIL, Status.KNOWN_BAD)}
    # Of a stack's cells the last stands for it: one that works, and on the CPU if it can.
    locked = sorted(
        (c for c in tried if not c.external), key=lambda c: (_works(c), c.device == "cpu")
    )
    order = order_stacks(framework, {cell.stack: cell.packages for cell in locked})

    def rank(cell: Cell) -> tuple[object, ...]:
        untroubled = cell.stack not in failing, not cell.patched
        stack = cell.stack
        return cell.status is Status.PASS, order.ages[stack], untroubled, order.tie_breaks[stack]

    # max() keeps the first of equals: an agent's plainest smoke, on the CPU.
    working = sorted(filter(_works, tried), key=lambda cell: (natural(cell.smoke), cell.device))
    return Answer(subject, framework, max(working, key=rank, default=None), tried, order)
