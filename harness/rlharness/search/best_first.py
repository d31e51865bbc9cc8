"""Following one error to the next, the best-founded change first, until a command works.

It knows nothing of packages. A *bench* tries recipes, and *proposers* suggest changes to one that
has failed. The cheapest path of changes is tried next.
"""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Generic, Literal, Protocol, TypeVar

Cost = float
SURE: Cost = 0.2  # so a long chain of sure changes goes before a guess
GUESS: Cost = 2.5
_ANOTHER: Cost = 1  # more than the last change that was tried on the same failure
_LAST_RESORT: Cost = 100  # for another way around an obstacle that has been overcome
_MOST_WITHOUT_A_RUN = 50


class _Attempt(Protocol):
    @property
    def error(self) -> str | None:
        """None if it worked."""

    @property
    def symptom(self) -> str | None:
        """If this survives a change, the change was of no use. None is unlike any other."""

    @property
    def is_run(self) -> bool:
        """Whether it counts against the budget. One that met an obstacle before may not."""


class _Change(Protocol):
    @property
    def cost(self) -> Cost: ...


Recipe = TypeVar("Recipe")
Attempt = TypeVar("Attempt", bound=_Attempt)
Change = TypeVar("Change", bound=_Change)
_Offered = TypeVar("_Offered", contravariant=True)


class Bench(Protocol[Recipe, Attempt, _Offered]):
    def attempt(self, recipe: Recipe) -> Attempt:
        """If the recipe comes to the same as an earlier one, this is that very attempt."""

    def apply(self, attempt: Attempt, change: _Offered) -> Recipe | None:
        """The attempt's recipe with the change. None if this bench cannot make it."""


@dataclass(frozen=True)
class Conclusion(Generic[Attempt]):
    """A proposer may end the search with one, unless an earlier proposal has cured that error."""

    ending: Literal["works", "own bug", "hopeless", "nothing left", "budget spent"]
    attempt: Attempt
    why: str = ""


# It may be slow: each proposal is asked for only when its turn may have come.
Proposer = Callable[[Attempt], Iterable[Change | Conclusion[Attempt]]]


@dataclass
class _Failure(Generic[Attempt, Change]):
    attempt: Attempt
    proposals: Iterator[Change | Conclusion[Attempt]]
    symptoms: set[str | None]  # of the last run on its path, and of the obstacles since
    cost: Cost  # of its path
    last_run: "_Failure[Attempt, Change] | None"  # on the path that led to it
    least: Cost = 0  # that its next proposal costs, since an earlier one is better founded
    is_cured: bool = False


@dataclass(order=True)
class _Step(Generic[Attempt, Change]):
    cost: Cost
    age: int
    failure: _Failure[Attempt, Change] = field(compare=False)
    change: Change | None = field(compare=False)  # None stands for the failure's next proposal


def search(
    starts: Iterable[Recipe],
    bench: Bench[Recipe, Attempt, Change],
    proposers: Sequence[Proposer[Attempt, Change]],
    budget: int,
) -> Conclusion[Attempt]:
    """Make at most `budget` runs. The next start is taken when no proposal is left."""
    return _Search(iter(starts), bench, proposers).run(budget)


@dataclass
class _Search(Generic[Recipe, Attempt, Change]):
    starts: Iterator[Recipe]
    bench: Bench[Recipe, Attempt, Change]
    proposers: Sequence[Proposer[Attempt, Change]]
    attempts: list[Attempt] = field(default_factory=list)
    queue: list[_Step[Attempt, Change]] = field(default_factory=list)
    ages: Iterator[int] = field(default_factory=lambda: count(0, -1))  # the newest wins a tie

    def run(self, budget: int) -> Conclusion[Attempt]:
        without_a_run = 0
        while not isinstance(chosen := self._choose(), Conclusion):
            if budget == 0 or without_a_run == _MOST_WITHOUT_A_RUN:
                return Conclusion("budget spent", self.attempts[-1])
            recipe, step = chosen
            attempt = self.bench.attempt(recipe)
            if attempt.error is None:
                return Conclusion("works", attempt)
            is_new = all(attempt is not earlier for earlier in self.attempts)
            is_spent = is_new and attempt.is_run
            budget, without_a_run = budget - is_spent, 0 if is_spent else without_a_run + 1
            if is_new:
                self.attempts.append(attempt)
                self._follow(attempt, step)
            if step:
                self._push(step.failure)
        return chosen

    def _choose(self) -> tuple[Recipe, _Step[Attempt, Change] | None] | Conclusion[Attempt]:
        """The next recipe, with the step that gives it."""
        while self.queue:
            step = heapq.heappop(self.queue)
            failure = step.failure
            if step.change is not None:
                if (recipe := self.bench.apply(failure.attempt, step.change)) is not None:
                    return recipe, step
                self._push(failure)
            elif isinstance(proposal := next(failure.proposals, None), Conclusion):
                if not failure.is_cured:
                    return proposal
            elif proposal is not None:
                self._push(failure, proposal)
        if (start := next(self.starts, None)) is None:
            return Conclusion("nothing left", self.attempts[-1])
        return start, None

    def _follow(self, attempt: Attempt, step: _Step[Attempt, Change] | None) -> None:
        """Go on from the attempt, unless the step that led to it was of no use."""
        before, last_run = set[str | None](), None
        if step:
            before = step.failure.symptoms
            last_run = step.failure if step.failure.attempt.is_run else step.failure.last_run
        is_progress = attempt.symptom is None or attempt.symptom not in before
        if step:
            is_overcome = (is_progress or attempt.is_run) and step.failure is not last_run
            step.failure.least = step.cost + (_LAST_RESORT if is_overcome else _ANOTHER)
        if not is_progress:
            return
        if last_run and attempt.is_run:
            last_run.is_cured = True
        proposals = (one for propose in self.proposers for one in propose(attempt))
        symptoms = {attempt.symptom} | (set() if attempt.is_run else before)
        self._push(_Failure(attempt, proposals, symptoms, step.cost if step else 0, last_run))

    def _push(self, failure: _Failure[Attempt, Change], change: Change | None = None) -> None:
        cost = max(failure.least, failure.cost + (0 if change is None else change.cost))
        heapq.heappush(self.queue, _Step(cost, next(self.ages), failure, change))
