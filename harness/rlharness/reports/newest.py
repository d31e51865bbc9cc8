"""The newest stack that works, for each agent on each framework and for each command."""

from collections import defaultdict
from dataclasses import dataclass, replace

from rlharness.reports.cells import AGENTS, FRAMEWORKS, WORKING, Cell, Status, listed_order
from rlharness.reports.text import natural
from rlharness.reports.versions import StackOrder, libraries, order_stacks, under_headings

_FAILED = (Status.FAIL, Status.KNOWN_BAD)
# What a framework computes with, where its name does not say.
_ENGINES = {"rllib": ("tensorflow", "torch"), "sb3": ("torch",), "brax": ("jax",)}


@dataclass(frozen=True)
class Answer:
    subject: str  # an agent, or a command's smoke
    framework: str
    main: str  # the agent's plainest smoke
    candidates: list[Cell]  # those that may be recommended: by target, and there the best first
    cells: list[Cell]
    order: StackOrder

    @property
    def best(self) -> Cell | None:
        return next(iter(self.candidates), None)

    @property
    def title(self) -> str:
        return AGENTS.get(self.subject, self.subject) if self.framework else self.subject

    @property
    def framework_title(self) -> str:
        return FRAMEWORKS.get(self.framework, self.framework) if self.framework else "command"

    @property
    def command(self) -> str:
        return self.best.env_command if self.best else ""

    @property
    def versions(self) -> str:
        shown = self.versions_of(self.best) if self.best else {}
        return ", ".join(f"{name} {version}" for name, version in shown.items())

    def versions_of(self, cell: Cell) -> dict[str, str]:
        names = [*libraries(self.framework, cell.packages), *_ENGINES.get(self.framework, ())]
        names += ["jaxlib"] if "jax" in names else [] if names else ["jax", "jaxlib"]
        return under_headings(["python", *names, *self.order.leading], cell.packages)

    @property
    def targets(self) -> list[str]:
        """Where the best stack passed the same smoke."""
        best = self.best
        return [c.target for c in self.candidates if best and c.key[:2] == best.key[:2]]

    @property
    def exceptions(self) -> list[Cell]:
        """The agent's other cells that fail on the best stack."""
        stack = self.best and self.best.stack
        return [cell for cell in self.cells if cell.stack == stack and cell.status in _FAILED]

    @property
    def known_bad(self) -> list[Cell]:
        """What explains an answer of none, the main smoke first."""
        cells = (cell for cell in self.cells if cell.status is Status.KNOWN_BAD)
        return sorted(cells, key=lambda cell: cell.smoke != self.main)

    @property
    def why_none(self) -> str:
        cells = self.cells
        if any(cell.works for cell in cells):
            return f"it passed only on stacks on which {self.main} failed"
        if any(cell.external and cell.status in WORKING for cell in cells):
            return "passed only outside a lock"
        if all(cell.status in (Status.NOT_RUN, Status.CONTROL) for cell in cells):
            return "not run"
        if any(cell.status is Status.FIXED for cell in cells):
            return "passed only where it is expected to fail"
        if any(cell.status is Status.UNCONFIRMED for cell in cells):
            return "passed, but its use of the GPU was not confirmed"
        if any(run.outcome == "pass" for cell in cells for run in cell.seeds):
            return "no locked stack passed on every seed"
        return "no locked stack passed"

    @property
    def by_place(self) -> dict[str, "Answer"]:
        """The answer for each target by itself."""
        places = dict.fromkeys(c.place for c in sorted(self.cells, key=lambda c: c.target_order))
        return {
            place: replace(
                self,
                candidates=[cell for cell in self.candidates if cell.place == place],
                cells=[cell for cell in self.cells if cell.place == place],
            )
            for place in places
        }

    @property
    def elsewhere(self) -> list["Answer"]:
        """The answers of the targets on which a lock ran, and the best stack is not the best."""
        return [
            there
            for there in self.by_place.values()
            if self.best
            and any(cell.was_run and not cell.external for cell in there.cells)
            and not (there.best and there.best.stack == self.best.stack)
        ]


def newest_working(cells: list[Cell]) -> list[Answer]:
    groups = defaultdict(list)
    for cell in cells:
        subject = cell.agent if cell.agent and cell.framework else cell.smoke
        groups[subject, cell.framework].append(cell)
    answers = [_answer(*key, group) for key, group in groups.items()]
    return sorted(
        answers,
        key=lambda a: (listed_order(AGENTS, a.subject), listed_order(FRAMEWORKS, a.framework)),
    )


def _answer(subject: str, framework: str, cells: list[Cell]) -> Answer:
    """Learning outranks age. Among stacks of one age, the least troubled is best."""
    plainest = f"{framework}/{subject}"
    main = min(cells, key=lambda c: (c.smoke != plainest, c.is_long, natural(c.smoke))).smoke
    failed = [cell for cell in cells if cell.status in _FAILED]
    failing = {cell.stack for cell in failed}
    barred = {(cell.stack, cell.platform, cell.device) for cell in failed if cell.smoke == main}
    # Of a stack's cells the last stands for it: one that works, and on the CPU if it can.
    locked = sorted(
        (cell for cell in cells if not (cell.external or cell.is_absent)),
        key=lambda cell: (cell.works, cell.device == "cpu"),
    )
    order = order_stacks(framework, {cell.stack: cell.packages for cell in locked})

    def is_candidate(cell: Cell) -> bool:
        """A failure on a GPU may be the GPU's alone, but one on the CPU is the stack's."""
        where = ((cell.stack, cell.platform, device) for device in (cell.device, "cpu"))
        return cell.works and barred.isdisjoint(where)

    def rank(cell: Cell) -> tuple[object, ...]:
        stack = cell.stack
        untroubled = cell.smoke == main, stack not in failing, not cell.patched
        return cell.status is Status.PASS, order.ages[stack], untroubled, order.tie_breaks[stack]

    candidates = sorted(filter(is_candidate, cells), key=lambda cell: natural(cell.smoke))
    candidates.sort(key=rank, reverse=True)
    candidates.sort(key=lambda cell: cell.target_order)
    return Answer(subject, framework, main, candidates, cells, order)
