"""The candidates of a search over one package's releases, or over days, and their one Python."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from functools import partial

from packaging.version import InvalidVersion, Version

from rlharness.commands.bisect.answer import changes
from rlharness.commands.bisect.bisection import Bisection, Candidate
from rlharness.commands.bisect.plan import Plan, day_in, required_day
from rlharness.commands.bisect.trials import Unconfirmed
from rlharness.model import names
from rlharness.model.errors import BadInput, BuildFailed
from rlharness.model.interpreter import PythonVersion
from rlharness.model.locks import Lock
from rlharness.model.package_lists import package_name
from rlharness.packages.companions import group_of, in_step, pairs_among
from rlharness.packages.releases import Release, python_of, version_of
from rlharness.registries.faults import no_upload_times
from rlharness.search.engine import Engine, Probe
from rlharness.search.pinning import Locked, ReleaseLists, lock_with
from rlharness.system.host import target_here

_OLDEST = 7


def usual_python(day: date | None) -> str:
    return f"3.{max(python_of(day or datetime.now(UTC).date()), _OLDEST)}"


def choose_python(plan: Plan, ends: Sequence[Release]) -> str:
    """The Python that was asked for, else the stack's, else the nearest that runs both ends."""
    asked = plan.request.python_version
    days = [end.day for end in ends if end.day]
    wanted = asked or plan.stack.python or usual_python(min(days, default=None))
    fits = Release.runs_on if asked else Release.is_built_for
    if all(fits(end, wanted) for end in ends):
        return wanted
    shared = set.intersection(*(set(end.wheels or end.source) for end in ends))
    usable = sorted(x for x in map(PythonVersion, shared) if x.minor >= _OLDEST)
    both = f"both {plan.package} {' and '.join(str(end.version) for end in ends)}"
    if not usable:
        raise BadInput(f"no Python runs {both}: choose ends that are closer together")
    nearest = min(usable, key=lambda one: abs(one.minor - PythonVersion(wanted).minor)).series
    if asked:
        raise BadInput(f"Python {asked} does not run {both}; the nearest that does is {nearest}")
    return nearest


class ReleaseSearch:
    def __init__(self, plan: Plan, engine: Engine) -> None:
        self.plan, self._engine = plan, engine
        self._lists = ReleaseLists(plan.stack, plan.request.device, engine.progress)
        package, request = plan.package, plan.request
        if plan.lock:
            names.choose(package, plan.lock.versions, f"package of {plan.stack.id}")
        self.good, self.bad = self._end(request.good, "--good"), self._end(request.bad, "--bad")
        if self.good == self.bad:
            raise BadInput(f"--good and --bad are both {package} {self.good.version}")
        python = choose_python(plan, [self.good, self.bad])
        self.plan = replace(plan, stack=replace(plan.stack, python=python))
        self.forwards = self.good.version < self.bad.version
        self._good_end: Locked | BuildFailed | None = None

    def candidates(self) -> list[Candidate]:
        """From the good end to the bad one. Only an end may be a pre-release, or yanked."""
        between = self._lists.between(self.plan.package, self.good.version, self.bad.version)
        ordered = [self.good, *between, self.bad]
        return [Candidate(str(one.version), partial(self._lock, one)) for one in ordered]

    def _end(self, text: str, option: str) -> Release:
        package = self.plan.package
        if not (known := {one.version: one for one in self._lists.of(package)}):
            raise BadInput(f"no index has a package named {package}")
        if day := day_in(text, option):
            on_pypi = self._lists.registry.of(package)
            if on_pypi and not any(release.day for release in on_pypi):
                raise no_upload_times(package)
            then = [r for r in known.values() if r.day and r.day <= day and r.is_ordinary]
            if not then:
                raise BadInput(f"{option}: the index dates no release of {package} by {day}")
            return then[-1]
        try:
            version = Version(text)
        except InvalidVersion as error:
            raise BadInput(f"{option} {text!r} is neither a version nor a day") from error
        if version not in known:
            beside = [
                *[v for v in known if v < version][-1:],
                *[v for v in known if v > version][:1],
            ]
            raise BadInput(
                f"{option}: {package} has no release {version} that can be installed; "
                f"try {' or '.join(map(str, beside))}"
            )
        return known[version]

    def _lock(self, release: Release) -> Locked:
        """Lock with this release. Other packages keep the stack's versions, or the good end's."""
        own = [self.plan.lock] if self.plan.lock else []
        if self._good_end is None:
            try:
                self._good_end = self._pinned(self.good, own)
            except BuildFailed as error:
                self._good_end = error
        if isinstance(self._good_end, BuildFailed):
            if release == self.good:
                raise self._good_end
            return self._pinned(release, own)
        if release == self.good:
            return self._good_end
        return self._pinned(release, [self._good_end.lock, *own])

    def _pinned(self, release: Release, like: list[Lock]) -> Locked:
        plan, anchor = self.plan, like[-1] if like else None
        package, python, version = plan.package, plan.stack.python, release.version
        stack = replace(plan.stack, id=f"{package}-{version}".replace("!", "_"))
        fits = Release.is_built_for if self.good.is_built_for(python) else Release.runs_on
        if release not in (self.good, self.bad) and not fits(release, python):
            raise BuildFailed(f"it has no build for Python {python}")
        held: dict[str, Version | None]
        if anchor:
            held = {name: version_of(text) for name, text in anchor.versions.items()}
            same_python = f"{anchor.python}.".startswith(f"{python}.")
            if held.get(package) == version and same_python:
                return Locked(stack, anchor, [])
        else:
            held = dict.fromkeys(map(package_name, stack.packages.requirements))
        pins = in_step(package, version, held, partial(self._lists.available, python))
        stack = self._lists.late_enough(stack, pins)
        return lock_with(
            stack, plan.request.device, pins, self._lists.from_conda(pins), like, self._engine
        )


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
