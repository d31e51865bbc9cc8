"""A search between two stacks: first among their changes, then among each culprit's releases."""

from collections.abc import Callable, Collection, Iterator
from functools import partial

from packaging.version import Version

from rlharness.commands.bisect.bisection import Bisection, Candidate
from rlharness.commands.bisect.mixtures import Mixtures, Pin
from rlharness.commands.bisect.plan import Plan
from rlharness.commands.bisect.subsets import Cause, Causes, Subset, find_causes
from rlharness.model.errors import BadInput, BuildFailed
from rlharness.packages.companions import companion_pair, in_step, pairs_among
from rlharness.packages.releases import Release, version_of
from rlharness.search.engine import Engine
from rlharness.search.pinning import Locked, ReleaseLists


class StackSearch:
    forwards = True

    def __init__(self, plan: Plan, engine: Engine) -> None:
        assert plan.lock and plan.bad
        self.plan, good, bad = plan, Locked(plan.stack, plan.lock, []), plan.bad
        # A set that its own packages rule out would often fail, and then be blamed.
        self.mixtures = Mixtures(good, bad, engine, may_override=not plan.request.any_failure)
        if not self.mixtures.groups:
            raise BadInput(f"{good.stack.id} and {bad.stack.id} have the same packages and Python")
        self.good = Candidate(good.stack.id, lambda: good)
        self.bad = Candidate(bad.stack.id, lambda: bad)
        self.everything = frozenset(range(len(self.mixtures.groups)))
        self._candidates = {frozenset[int](): self.good, self.everything: self.bad}
        self._lists = ReleaseLists(self.mixtures.base, plan.lock.device, engine.progress)

    def find(self, bisection: Bisection) -> Causes:
        return find_causes(len(self.everything), bisection.trials, self.candidate)

    def candidate(self, subset: Subset) -> Candidate:
        if subset not in self._candidates:
            self._candidates[subset] = self.mixture(f"mix-{len(self._candidates) - 1}", subset)
        return self._candidates[subset]

    def mixture(self, name: str, subset: Subset) -> Candidate:
        made = self.names(subset)
        return Candidate(name, partial(self.mixtures.lock, name, made), changes=tuple(made))

    def names(self, subset: Subset) -> list[str]:
        return [name for number in sorted(subset) for name in self.mixtures.groups[number]]

    def releases(self, cause: Cause) -> Iterator[tuple[str, dict[str, Candidate]]]:
        """Each decisive package with its releases from good to bad, amid the rest of the cause."""
        for number in sorted(cause.decisive):
            found = {name: self.mixtures.versions(name) for name in self.mixtures.groups[number]}
            if not (moved := {name: ends for name, ends in found.items() if ends}):
                continue
            good, bad = moved[package := _leader(moved)]
            locks: dict[Version, Callable[[], Locked]] = {
                good: self.candidate(cause.changes - {number}).lock
            }
            for release in self._lists.between(package, good, bad):
                locks[release.version] = partial(self._lock, cause, package, release)
            locks[bad] = self.candidate(cause.changes).lock
            yield package, {str(v): Candidate(f"{package} {v}", locks[v]) for v in locks}

    def _lock(self, cause: Cause, package: str, release: Release) -> Locked:
        made = self.names(cause.changes)
        python, held = self.mixtures.python(made), self.mixtures.pins(made)
        if not release.runs_on(python):
            raise BuildFailed(f"it has no build for Python {python}")
        versions = {name: version_of(pin.version) for name, pin in held.items()}
        moved = in_step(package, release.version, versions, partial(self._lists.available, python))
        pins = {name: Pin.on_pypi(name, version) for name, version in moved.items()}
        for name in self._lists.from_conda(moved):
            pins[name] = Pin.on_conda(name, moved[name], self.mixtures.base.packages)
        if not release.wheels:
            pins[package] = pins[package]._replace(from_source=True)
        days = list(filter(None, self._lists.days_on_pypi(moved).values()))
        return self.mixtures.lock(f"{package}-{release.version}", made, pins, days)


def _leader(group: Collection[str]) -> str:
    """The companion that the others follow: jax for jaxlib, and TensorFlow for Reverb."""
    partners = {partner for _, partner in pairs_among(group)}
    return min(group, key=lambda name: (companion_pair(name) is None, name not in partners, name))
