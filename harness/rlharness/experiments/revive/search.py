"""Trying recipes, and the repairs of each, until the command works or the budget is spent."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import msgspec

from rlharness.experiments.probe import Prober
from rlharness.experiments.revive import fixes, repairs
from rlharness.experiments.revive.jaxlib import pairings
from rlharness.experiments.revive.recipe import Recipe
from rlharness.experiments.revive.registry import Registry
from rlharness.experiments.revive.settle import settle
from rlharness.experiments.revive.starts import Project, with_imports
from rlharness.experiments.revive.workspace import copy_project
from rlharness.locking.resolve import resolve
from rlharness.logs.tracebacks import root_cause
from rlharness.model.errors import BuildFailed
from rlharness.model.locks import Lock
from rlharness.model.package_lists import package_name
from rlharness.model.results import CellResult
from rlharness.model.stacks import Smoke, Stack

LOCKS_PER_ATTEMPT = 6
_NO_ERROR = {
    "hang": "for a long training give --for and --progress",
    "no-updates": "check --progress against the log, or give --for more time",
}
_NO_PROVIDER = (
    "nothing is known to provide `{}`, and a package of that name may be anyone's: "
    "name the right one with --with"
)
_OUT_OF_REACH = "the project takes `{}` from {}, which cannot be had: give another with --with"
_NO_JAXLIB = (
    "the project's own code needs {}, and neither PyPI nor conda-forge has a jaxlib for that: "
    "if you have the wheel, name its folder with --find-links in a requirements file"
)

Verdict = Literal["revived", "ran, unproven", "own bug", "gave up"]


@dataclass(frozen=True)
class Attempt:
    recipe: Recipe
    stack: Stack
    error: str | None  # None if it worked
    depth: int  # how many different failures of the command lie behind it
    lock: Lock | None = None
    result: CellResult | None = None  # None if the command never started

    @property
    def distance(self) -> tuple[bool, int, bool, int]:
        result = self.result
        if result is None:
            return False, 0, False, len(self.recipe.notes)
        return True, result.updates, result.reason != "import", self.depth


class Ending(NamedTuple):
    verdict: Verdict
    why: str
    attempt: Attempt  # the one that worked, or else the furthest


class _Step(NamedTuple):
    recipe: Recipe
    depth: int = 0
    cures: str | None = None  # the failure that it is meant to get past
    after: Attempt | None = None  # the attempt whose fix it is


@dataclass
class Search:
    project: Project
    registry: Registry
    prober: Prober
    smoke_for: Callable[[Lock], Smoke]
    budget: int
    report: Callable[[int, Attempt], None]
    runs: list[Attempt] = field(default_factory=list)
    _unbuilt: list[Attempt] = field(default_factory=list)
    _steps: list[_Step] = field(default_factory=list)  # the next one is last
    _modules: list[str] = field(default_factory=list)  # found missing, so every recipe needs them
    _seen: set[object] = field(default_factory=set)
    _locks: int = 0

    def run(self, starts: Iterator[Recipe]) -> Ending:
        while len(self.runs) < self.budget and self._locks < LOCKS_PER_ATTEMPT * (self.budget + 2):
            if not self._steps:
                if (start := next(starts, None)) is None:
                    return self._give_up("nothing is left to try")
                self._steps.append(_Step(start))
            if ending := self._take(self._steps.pop()):
                return ending
        return self._give_up(f"the budget of {self.budget} attempts is spent: --attempts raises it")

    def _give_up(self, why: str) -> Ending:
        return Ending("gave up", why, max(self.runs + self._unbuilt, key=lambda one: one.distance))

    def _next(
        self, recipes: Iterable[Recipe], depth: int, cures: str | None, after: Attempt | None = None
    ) -> None:
        self._steps += reversed([_Step(recipe, depth, cures, after) for recipe in recipes])

    def _is_new(self, key: object) -> bool:
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new

    def _take(self, step: _Step) -> Ending | None:
        recipe = settle(with_imports(step.recipe, self.project, self._modules), self.registry)
        stack = recipe.stack(self.project.folder, self.project.sources)
        if not self._is_new(repr((stack, recipe.bounds, recipe.requirements.get("jaxlib")))):
            return None
        attempt = Attempt(recipe, stack, None, step.depth)
        try:
            lock = self._resolve(recipe, stack)
        except BuildFailed as error:
            cause = error.output[max(error.output.rfind("\nerror:"), 0) :] or str(error)
            self._repair(step, replace(attempt, error=str(error)), cause)
            return None
        if recipe.pairing is None and "jax" in lock.versions:
            paired = pairings(recipe, lock.versions["jax"], self.project, self.registry)
            if not paired and step.after and (needed := fixes.jax_of_own_code(step.after.result)):
                return Ending("gave up", _NO_JAXLIB.format(needed), step.after)
            error_if_none = f"no jaxlib can be had for jax {lock.versions['jax']}"
            self._unbuilt += [] if paired else [replace(attempt, error=error_if_none)]
            self._next(paired, step.depth, step.cures)
            return None
        return self._run(step, attempt, lock) if self._is_new(lock.content_digest) else None

    def _resolve(self, recipe: Recipe, stack: Stack) -> Lock:
        """Until a jaxlib is chosen it is left out, so that its absence cannot steer the rest."""
        self._locks += 1
        if recipe.pairing is None:
            exclude = [*stack.packages.exclude, "jaxlib"]
            stack = replace(
                stack, packages=msgspec.structs.replace(stack.packages, exclude=exclude)
            )
        like = [recipe.like] if recipe.like and recipe.like.python_minor == recipe.python else []
        is_draft = recipe.pairing is None and "jax" in recipe.requirements
        return resolve(stack, like=like, versions_only=is_draft, progress=self.prober.progress)

    def _repair(self, step: _Step, attempt: Attempt, cause: str) -> None:
        self._unbuilt.append(attempt)
        self.report(0, attempt)
        if (subject := repairs.subject(cause)) != step.cures:
            self._next(repairs.repairs(attempt.recipe, cause, self.registry), step.depth, subject)

    def _run(self, step: _Step, attempt: Attempt, lock: Lock) -> Ending | None:
        # A checkpoint that an earlier attempt left must not help this one.
        shutil.rmtree(self.prober.project, ignore_errors=True)
        copy_project(self.project.folder, self.prober.project)
        smoke = msgspec.structs.replace(self.smoke_for(lock), name=f"attempt{len(self.runs) + 1}")
        result = self.prober.run(attempt.stack, lock, smoke)
        attempt = replace(attempt, lock=lock, error=result.detail)
        if result.reason == "build":
            self._repair(step, attempt, result.detail or "")
            return None
        self.runs.append(attempt := replace(attempt, result=result))
        self.report(len(self.runs), attempt)
        if result.outcome != "pass":
            return self._diagnose(step, attempt, result)
        if result.proof == "ran":
            why = "it did not fail, but nothing shows that it trains: give --progress"
            return Ending("ran, unproven", why, attempt)
        rose = f"the number that --progress finds rose to {result.updates}"
        return Ending("revived", rose if smoke.progress else "the command exited with 0", attempt)

    def _diagnose(self, step: _Step, attempt: Attempt, result: CellResult) -> Ending | None:
        recipe = attempt.recipe.changed(None, like=attempt.lock)
        cause = root_cause(result.traceback or "")
        depth = step.depth + (attempt.error != step.cures)
        if newer := fixes.newer_python(recipe, cause):
            self._next([newer], depth, attempt.error)
            return None
        if why := fixes.own_bug(result, cause, self.project.reach.files):
            return Ending("own bug", why, attempt)
        if thing := fixes.beyond_packages(cause):
            why = f"it runs as far as it can without {thing}, which revive does not install"
            return Ending("gave up", why, attempt)
        options = list(fixes.fixes(recipe, result, self.registry))
        module = fixes.missing_module(cause)
        is_drift = any(finding.kind == "drift" or finding.rule for finding in result.findings)
        if module and not (is_drift and options):
            return self._add_module(module, recipe, attempt)
        if not options and not cause and (advice := _NO_ERROR.get(result.reason or "")):
            return Ending("gave up", f"no error points at a package: {advice}", attempt)
        if attempt.error != step.cures:
            self._next(options, depth, attempt.error, attempt)
        return None

    def _add_module(self, module: str, recipe: Recipe, attempt: Attempt) -> Ending | None:
        assert attempt.lock
        provider = self.project.provider(module)
        if provider and provider.name not in (*attempt.lock.versions, *recipe.exclude):
            if provider.name not in recipe.requirements:
                self._modules.append(module)
            self._next([recipe], attempt.depth + 1, attempt.error)
        elif provider is None and "." not in module:
            url = self.project.url_of(module)
            is_lost = url and package_name(module) not in attempt.lock.versions
            why = _OUT_OF_REACH.format(module, url) if is_lost else _NO_PROVIDER.format(module)
            return Ending("gave up", why, attempt)
        return None
