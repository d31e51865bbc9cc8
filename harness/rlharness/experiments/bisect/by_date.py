"""The candidates of a search over days, and then over the changes of one day."""

from dataclasses import replace
from datetime import date, timedelta
from functools import partial

from rlharness.experiments.bisect.answer import changes
from rlharness.experiments.bisect.pinning import Locked
from rlharness.experiments.bisect.pythons import usual_python
from rlharness.experiments.bisect.setting import Setting, required_day
from rlharness.experiments.bisect.trials import Candidate, Trials
from rlharness.locking.resolve import resolve
from rlharness.model.errors import BadInput
from rlharness.model.progress import Progress
from rlharness.model.targets import Target
from rlharness.packages.companions import group_of, pairs_among

_FIRST_DAY = date(2005, 1, 1)


class DateSearch:
    def __init__(self, setting: Setting, progress: Progress) -> None:
        request = setting.request
        self.good, self.bad = (
            required_day(request.good, "--good"),
            required_day(request.bad, "--bad"),
        )
        if self.good == self.bad:
            raise BadInput(f"--good and --bad are both {self.good}")
        if (first := min(self.good, self.bad)) < _FIRST_DAY:
            raise BadInput(f"{first} is before {_FIRST_DAY}, when PyPI held no files")
        if request.as_of:
            raise BadInput("--as-of has no meaning with `all`: the days are what is searched")
        python = request.python_version or setting.stack.python or usual_python(first)
        self.setting = replace(setting, stack=replace(setting.stack, python=python))
        self.forwards, self._progress = self.good < self.bad, progress

    def candidates(self) -> list[Candidate]:
        step = timedelta(days=1 if self.forwards else -1)
        days = [self.good + step * n for n in range(abs((self.bad - self.good).days) + 1)]
        return [Candidate(str(day), partial(self._lock, str(day), day, {})) for day in days]

    def narrow(
        self, trials: Trials, good: Candidate, bad: Candidate
    ) -> tuple[Candidate, Candidate]:
        """Make the good day's changes one at a time, until the failure shows."""
        day = date.fromisoformat(max(good.name, bad.name))
        # Where one change needs another, only one of the two orders can take them apart.
        for backwards in (False, True):
            versions, goal = trials.probe(good).packages, trials.probe(bad).packages
            steps = [good]
            for group in sorted(_groups(versions, goal), reverse=backwards)[:-1]:
                versions = versions | {name: goal[name] for name in group}
                name = f"{day}-{'b' if backwards else 'a'}{len(steps)}-{group[0]}"
                steps.append(Candidate(name, partial(self._lock, name, day, goal | versions)))
            steps.append(bad)
            boundary = trials.search(steps)
            good, bad = steps[boundary.good], steps[boundary.bad]
        return good, bad

    def _lock(self, name: str, day: date, exactly: dict[str, str]) -> Locked:
        stack = replace(self.setting.stack, id=name, as_of=day)
        device = self.setting.request.device
        return Locked(
            stack,
            resolve(stack, Target(device=device), exactly=exactly, progress=self._progress),
            [],
        )


def _groups(good: dict[str, str], bad: dict[str, str]) -> set[tuple[str, ...]]:
    """The changed packages, companions together. One that comes or goes follows its dependent."""
    changed = {one.package for one in changes(good, bad) if one.good and one.bad}
    pairs = pairs_among(good)
    return {tuple(sorted(group_of(name, pairs) & changed)) for name in changed}
