"""Trying recipes, and the repairs of each, until the command works or the budget is spent."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

from rlharness.commands.revive import fixes, machine, own_install, repairs, workspace
from rlharness.commands.revive.availability import fit_to_registry
from rlharness.commands.revive.jaxlib import pairings
from rlharness.commands.revive.project import Project, with_constraints, with_imports
from rlharness.commands.revive.recipe import Recipe
from rlharness.commands.revive.request import unattended
from rlharness.logs.tracebacks import Failure, gist_of
from rlharness.model.errors import BuildFailed
from rlharness.model.locks import Lock
from rlharness.model.package_lists import package_name
from rlharness.model.results import CellResult
from rlharness.model.stacks import Smoke, Stack
from rlharness.packages.registry import Registry
from rlharness.search.engine import Engine, Probe
from rlharness.system.host import target_here

LOCKS_PER_ATTEMPT = 6
_NO_ERROR = {
    "hang": "for a long training give --for and --progress",
    "no-updates": "check --progress against the log, or give --for more time",
}
_NO_PROVIDER = (
    "nothing is known to provide `{}`, and a package of that name may be anyone's: "
    "name the right one with --with"
)
_OUT_OF_REACH = "the project takes `{}` from {}, which cannot be reached: give another with --with"
_NOT_SUPPLIED = "it runs as far as it can on this machine, and no version would help. {}"
_NO_JAXLIB = (
    "the project's own code needs {}, and neither PyPI nor conda-forge has a jaxlib for that: "
    "if you have the wheel, name its folder with --find-links in a requirements file"
)

Verdict = Literal["revived", "ran, unproven", "own bug", "gave up"]


@dataclass(frozen=True)
class Attempt:
    """A recipe that was tried, and what came of it."""

    recipe: Recipe
    stack: Stack
    error: str | None  # None if it worked
    depth: int  # how many different failures of the command lie behind it
    lock: Lock | None = None
    result: CellResult | None = None  # None if the command never started

    @property
    def how_far(self) -> tuple[bool, int, bool, int]:
        """A sort key: the greater, the nearer the command came to working."""
        result = self.result
        if result is None:
            return False, 0, False, len(self.recipe.notes)
        return True, result.updates, result.reason != "import", self.depth


class Conclusion(NamedTuple):
    verdict: Verdict
    why: str
    attempt: Attempt  # the one that worked, or else the furthest


class _Step(NamedTuple):
    recipe: Recipe
    depth: int = 0
    meant_to_fix: str | None = None  # the failure that this recipe should get past
    after: Attempt | None = None  # the attempt whose fix it is
    is_fallback: bool = False  # no error asked for it: it is another day, or another jaxlib


class Listener:
    """Is told how a revival goes. This one ignores it all."""

    def progress(self, status: str) -> None: ...
    def revival_began(self, project: Path, command: list[str], attempts: int) -> None: ...
    def attempt_ended(self, number: int, attempt: Attempt) -> None:
        """`number` counts the runs of the command. It is 0 if no environment could be built."""


@dataclass
class Search:
    """A depth-first search: each failure suggests recipes, which are tried before any other."""

    project: Project
    registry: Registry
    engine: Engine
    smoke: Smoke
    budget: int  # of runs of the command
    listener: Listener
    copies: workspace.Copies  # an installed project runs in their `out`, since `-e` points there
    on_attempt: Callable[[], None] = lambda: None
    runs: list[Attempt] = field(default_factory=list)
    _unbuilt: list[Attempt] = field(default_factory=list)
    _steps: list[_Step] = field(default_factory=list)  # the next one is last
    _modules: list[str] = field(default_factory=list)  # found missing, so every recipe needs them
    _proven: Attempt | None = None  # the furthest whose fixes each cured an error
    _unexplained: set[str] = field(default_factory=set)  # the gists of errors that had no fix
    _seen: set[object] = field(default_factory=set)
    _locks: int = 0
    _underway: list[Attempt] = field(default_factory=list)  # for an account before any has ended

    def __post_init__(self) -> None:
        self._scratch = self.engine.project

    def run(self, recipes: Iterator[Recipe]) -> Conclusion:
        while len(self.runs) < self.budget and self._locks < LOCKS_PER_ATTEMPT * (self.budget + 2):
            if not self._steps:
                if (recipe := next(recipes, None)) is None:
                    return self.give_up("nothing is left to try")
                if self._proven:
                    recipe = fixes.keeping(self._proven.recipe, recipe, self.registry)
                self._steps.append(_Step(recipe, is_fallback=bool(self.runs)))
            if conclusion := self._take(self._steps.pop()):
                return conclusion
        return self.give_up(f"the budget of {self.budget} attempts is spent: --attempts raises it")

    def give_up(self, why: str) -> Conclusion:
        furthest = max(self.runs + self._unbuilt or self._underway, key=lambda one: one.how_far)
        return Conclusion("gave up", why, furthest)

    def _push(
        self,
        recipes: Iterable[Recipe],
        depth: int,
        meant_to_fix: str | None,
        after: Attempt | None = None,
    ) -> None:
        self._steps += reversed([_Step(recipe, depth, meant_to_fix, after) for recipe in recipes])

    def _is_new(self, key: object) -> bool:
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new

    def _take(self, step: _Step) -> Conclusion | None:
        """Lock the step's recipe and run the command, or push the recipes to try instead."""
        recipe = with_imports(step.recipe, self.project, self._modules)
        recipe = fit_to_registry(recipe, self.registry)
        if own_install.is_named_by(self.smoke.command[0], self.project):
            recipe = own_install.installing(recipe, self.project) or recipe
        is_installed = recipe.installs is not None
        stack = recipe.stack(
            self.copies.out if is_installed else self.project.folder, self.project.sources
        )
        jaxlib = recipe.requirements.get("jaxlib")
        if not self._is_new(repr((stack, recipe.bounds, jaxlib, recipe.prefix, recipe.env))):
            return None
        self.engine.project = self.copies.out if is_installed else self._scratch
        if is_installed:
            self.copies.fill(self.copies.out)
        attempt = Attempt(recipe, stack, None, step.depth)
        self._underway = [replace(attempt, error="the attempt did not end")]
        self.on_attempt()
        try:
            lock = self._resolve(recipe, stack)
        except BuildFailed as error:
            self._repair(step, replace(attempt, error=str(error)), error)
            return None
        if constrained := with_constraints(recipe, lock, self.project):
            self._steps.append(step._replace(recipe=constrained))
            return None
        if recipe.pairing is None and "jax" in lock.versions:
            paired = pairings(recipe, lock.versions["jax"], self.project, self.registry)
            if not paired and step.after and (needed := fixes.jax_of_own_code(step.after.result)):
                return Conclusion("gave up", _NO_JAXLIB.format(needed), step.after)
            error_if_none = f"no jaxlib can be installed for jax {lock.versions['jax']}"
            self._unbuilt += [] if paired else [replace(attempt, error=error_if_none)]
            for place, one in reversed(list(enumerate(paired))):
                self._steps.append(
                    step._replace(recipe=one, is_fallback=step.is_fallback or place > 0)
                )
            return None
        is_new = self._is_new(repr((lock.content_digest, recipe.prefix, recipe.env)))
        return self._run(step, attempt, lock) if is_new else None

    def _resolve(self, recipe: Recipe, stack: Stack) -> Lock:
        """Lock the stack. Until a jaxlib is chosen it is left out, as PyPI has deleted most."""
        self._locks += 1
        if recipe.pairing is None:
            stack = recipe.excluding("jaxlib", None).stack(stack.folder, stack.packages)
        like = [recipe.like] if recipe.like and recipe.like.python_minor == recipe.python else []
        is_draft = recipe.pairing is None and "jax" in recipe.requirements
        target = target_here()._replace(device=recipe.device)
        return self.engine.lock(
            Probe(stack=stack, target=target, like=like, versions_only=is_draft)
        )

    def _repair(self, step: _Step, attempt: Attempt, error: BuildFailed) -> None:
        self._unbuilt.append(attempt)
        self.listener.attempt_ended(0, attempt)
        self.on_attempt()
        if (subject := repairs.subject(error)) != step.meant_to_fix:
            self._push(repairs.repairs(attempt.recipe, error, self.registry), step.depth, subject)

    def _run(self, step: _Step, attempt: Attempt, lock: Lock) -> Conclusion | None:
        self.copies.fill(self.engine.project)
        smoke = unattended(self.smoke, attempt.recipe, lock, f"attempt{len(self.runs) + 1}")
        name = f"{attempt.stack.id}_{smoke.name}_{lock.device}"
        probe = Probe(stack=attempt.stack, target=lock.target, lock=lock, smoke=smoke, name=name)
        outcome = self.engine.run(probe)
        result = outcome.result
        assert result
        attempt = replace(attempt, lock=lock, error=result.detail)
        if outcome.error:
            self._repair(step, attempt, outcome.error)
            return None
        self.runs.append(attempt := replace(attempt, result=result))
        self.listener.attempt_ended(len(self.runs), attempt)
        if result.outcome != "pass":
            self.on_attempt()
            return self._diagnose(step, attempt, result, outcome.cause)
        if result.proof == "ran":
            why = "it did not fail, but nothing shows that it trains: give --progress"
            return Conclusion("ran, unproven", why, attempt)
        rose = f"the number that --progress finds rose to {result.updates}"
        why = rose if smoke.progress else "the command exited with 0"
        return Conclusion("revived", why, attempt)

    def _diagnose(
        self, step: _Step, attempt: Attempt, result: CellResult, cause: Failure | None
    ) -> Conclusion | None:
        recipe = attempt.recipe.changed(None, like=attempt.lock)
        depth = step.depth + (attempt.error != step.meant_to_fix)
        is_cured = step.meant_to_fix not in (None, attempt.error)
        if is_cured and (not self._proven or attempt.depth >= self._proven.depth):
            self._proven = attempt
        if cause and (at_home := machine.with_users_home(recipe, cause.message)):
            self._push([at_home], depth, attempt.error)
            return None
        if lack := machine.lack_found_in(result):
            if not (supplied := machine.supplied(recipe, lack)):
                return Conclusion(
                    "gave up", _NOT_SUPPLIED.format(result.findings[0].explanation), attempt
                )
            self._push([supplied], depth, attempt.error)
            return None
        other = fixes.newer_python(recipe, cause, self.project)
        if not other and own_install.is_needed_by(cause, self.project):
            other = own_install.installing(recipe, self.project)
        if other:
            self._push([other], depth, attempt.error)
            return None
        if why := fixes.own_bug(result, cause, self.project.code.files):
            return Conclusion("own bug", why, attempt)
        options = list(fixes.fixes(recipe, result, self.project, self.registry))
        module = fixes.missing_module(cause)
        is_drift = any(finding.kind == "drift" or finding.rule for finding in result.findings)
        if module and not (is_drift and options):
            return self._add_module(module, recipe, attempt)
        if options and attempt.error != step.meant_to_fix:
            self._push(options, depth, attempt.error, attempt)
            return None
        return self._dead_end(step, attempt, result, cause)

    def _dead_end(
        self, step: _Step, attempt: Attempt, result: CellResult, cause: Failure | None
    ) -> Conclusion | None:
        """No fix is left for this error. None if other versions are still worth a try."""
        if not cause and (advice := _NO_ERROR.get(result.reason or "")):
            return Conclusion("gave up", f"no error points at a package: {advice}", attempt)
        if step.is_fallback and gist_of(attempt.error) in self._unexplained:
            return self.give_up(
                "the same error came with other versions, so they may not be its cause"
            )
        self._unexplained.add(gist_of(attempt.error))
        if step.after or fixes.may_be_drift(result, cause, self.project.code.files):
            return None
        return Conclusion("gave up", "nothing shows that a version is at fault", attempt)

    def _add_module(self, module: str, recipe: Recipe, attempt: Attempt) -> Conclusion | None:
        assert attempt.lock
        provider = self.project.provider(module)
        if provider and provider.name not in (*attempt.lock.versions, *recipe.exclude):
            if provider.name not in recipe.requirements:
                self._modules.append(module)
            self._push([recipe], attempt.depth + 1, attempt.error)
        elif provider is None and "." not in module:
            url = self.project.url_of(module)
            is_lost = url and package_name(module) not in attempt.lock.versions
            why = _OUT_OF_REACH.format(module, url) if is_lost else _NO_PROVIDER.format(module)
            return Conclusion("gave up", why, attempt)
        return None
