"""The candidates of a search over one package's releases."""

from dataclasses import replace
from functools import partial

from packaging.version import InvalidVersion, Version

from rlharness.commands.bisect.bisection import Candidate
from rlharness.commands.bisect.pinning import Locked, lock_with
from rlharness.commands.bisect.plan import Plan, day_in
from rlharness.commands.bisect.pythons import choose_python
from rlharness.commands.bisect.release_lists import ReleaseLists
from rlharness.model import names
from rlharness.model.errors import BadInput, BuildFailed
from rlharness.model.locks import Lock
from rlharness.model.package_lists import package_name
from rlharness.packages.companions import in_step
from rlharness.packages.releases import Release, version_of
from rlharness.registries.faults import no_upload_times
from rlharness.search.engine import Engine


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
        if stack.as_of:
            days = filter(None, self._lists.days_on_pypi(pins).values())
            stack = replace(stack, as_of=max([stack.as_of, *days]))
        return lock_with(
            stack, plan.request.device, pins, self._lists.from_conda(pins), like, self._engine
        )
