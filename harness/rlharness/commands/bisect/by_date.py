"""The candidates of a search over days, and then over the changes of one day."""

from dataclasses import replace
from datetime import date, timedelta
from functools import partial

from rlharness.commands.bisect.answer import changes
from rlharness.commands.bisect.bisection import Bisection, Candidate
from rlharness.commands.bisect.pinning import Locked
from rlharness.commands.bisect.plan import Plan, required_day
from rlharness.commands.bisect.pythons import usual_python
from rlharness.commands.bisect.trials import Unconfirmed
from rlharness.model.errors import BadInput
from rlharness.packages.companions import group_of, pairs_among
from rlharness.search.engine import Engine, Probe
from rlharness.system.host import target_here

_FIRST_DAY = date(2005, 1, 1)


class DateSearch:
    def __init__(self, plan: Plan, engine: Engine) -> None:
        request = plan.request
        self.good = required_day(request.good, "--good")
        self.bad = required_day(request.bad, "--bad")
        if self.good == self.bad:
            raise BadInput(f"--good and --bad are both {self.good}")
        if (first := min(self.good, self.bad)) < _FIRST_DAY:
            raise BadInput(f"{first} is before {_FIRST_DAY}, when PyPI held no files")
        if request.as_of:
            raise BadInput("--as-of has no meaning with `all`: the days are what is searched")
        python = request.python_version or plan.stack.python or usual_python(first)
        self.plan = replace(plan, stack=replace(plan.stack, python=python))
        self.forwards, self._engine = self.good < self.bad, engine

    def candidates(self) -> list[Candidate]:
        step = timedelta(days=1 if self.forwards else -1)
        days = [self.good + step * n for n in range(abs((self.bad - self.good).days) + 1)]
        return [Candidate(str(day), partial(self._lock, str(day), day, {})) for day in days]

    def narrow(
        self, bisection: Bisection, good: Candidate, bad: Candidate
    ) -> tuple[Candidate, Candidate]:
        """Apply the changes between the two days one by one; return the pair where it breaks."""
        day = date.fromisoformat(max(good.name, bad.name))
        # Where one change needs another, only one of the two orders can take them apart.
        for backwards in (False, True):
            versions, goal = bisection.step(good).packages, bisection.step(bad).packages
            steps = [good]
            for group in sorted(_groups(versions, goal), reverse=backwards)[:-1]:
                versions = versions | {name: goal[name] for name in group}
                name = f"{day}-{'b' if backwards else 'a'}{len(steps)}-{group[0]}"
                steps.append(Candidate(name, partial(self._lock, name, day, goal | versions)))
            steps.append(bad)
            try:
                boundary = bisection.search(steps)
            except Unconfirmed:  # the day stands, with all of its changes
                break
            good, bad = steps[boundary.good], steps[boundary.bad]
        return good, bad

    def _lock(self, name: str, day: date, exactly: dict[str, str]) -> Locked:
        stack = replace(self.plan.stack, id=name, as_of=day)
        probe = Probe(stack=stack, target=target_here(self.plan.request.device), exactly=exactly)
        return Locked(stack, self._engine.lock(probe), [])


def _groups(good: dict[str, str], bad: dict[str, str]) -> set[tuple[str, ...]]:
    """The changed packages, companions together. One that comes or goes follows its dependent."""
    changed = {one.package for one in changes(good, bad) if one.good and one.bad}
    pairs = pairs_among(good)
    return {tuple(sorted(group_of(name, pairs) & changed)) for name in changed}
