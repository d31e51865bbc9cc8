"""The bench of `revive`, and the repairs that only an old project needs."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import partial
from itertools import islice
from pathlib import Path

from msgspec import structs
from packaging.requirements import Requirement
from packaging.version import Version

from rlharness.commands.revive import builds, own_code, workspace
from rlharness.commands.revive.project import Project, for_constraints, with_imports
from rlharness.commands.revive.substitutes import fit_to_registry, substitutes
from rlharness.knowledge.base import Knowledge
from rlharness.knowledge.rules import load_rules
from rlharness.model.changes import SilentChange
from rlharness.model.errors import BuildFailed
from rlharness.model.locks import Lock
from rlharness.model.package_lists import package_name
from rlharness.model.stacks import Cuda, Smoke, Stack
from rlharness.packages.catalogue import BUNDLED
from rlharness.packages.companions import Pair
from rlharness.packages.project.dependencies import pinned
from rlharness.packages.registry import Registry
from rlharness.search.best_first import GUESS, Conclusion, Proposer, search
from rlharness.search.engine import Engine, Probe
from rlharness.search.locks import Locker, build_repairs
from rlharness.search.moves import Moves
from rlharness.search.recipe import (
    Attempt,
    Bound,
    Drop,
    Exclude,
    InstallProject,
    Recipe,
    Repair,
    Require,
    what_runs,
)
from rlharness.search.repairs import Proposal, Repairs, missing_module
from rlharness.system.git import url_as_of
from rlharness.system.host import target_here

SMOKE = "revived"
_MOST_MOVES = 2  # for one error, since another day is often the better guess
# With no network and no display these would wait, or fail, whatever their versions.
_UNATTENDED = {
    "wandb": {"WANDB_MODE": "dryrun"},  # the one spelling of "offline" that all releases take
    "matplotlib": {"MPLBACKEND": "Agg"},
    "pygame": {"SDL_VIDEODRIVER": "dummy"},
}
_NO_ERROR = {
    "hang": "for a long training give --for and --progress",
    "no-updates": "check --progress against the log, or give --for more time",
}
_NO_PROVIDER = (
    "nothing is known to provide `{}`, and a package of that name may be anyone's: "
    "name the right one with --with"
)
_OUT_OF_REACH = "the project takes `{}` from {}, which cannot be reached: give another with --with"
_NO_PARTNER = (
    "the project's own code needs {}, and neither PyPI nor conda-forge has a {} for that: "
    "if you have the wheel, name its folder with --find-links in a requirements file"
)
_INSTALL = Repair("installed the project itself, as the command needs that", InstallProject())


class Listener:
    """Is told how a revival goes. This one ignores it all."""

    def progress(self, status: str) -> None: ...
    def revival_began(self, project: Path, command: list[str], attempts: int) -> None: ...
    def attempt_ended(self, number: int, attempt: Attempt) -> None:
        """`number` counts the runs of the command. It is 0 if no environment could be built."""


@dataclass
class Search:
    project: Project
    registry: Registry
    engine: Engine
    smoke: Smoke
    listener: Listener
    copies: workspace.Copies  # an installed project runs in their `out`, since `-e` points there
    on_attempt: Callable[[], None] = lambda: None
    knowledge: Knowledge = field(default_factory=Knowledge)
    runs: list[Attempt] = field(default_factory=list)
    _own_day: date | None = None  # that of the first recipe, which is the likeliest
    _unbuilt: list[Attempt] = field(default_factory=list)
    _underway: list[Attempt] = field(default_factory=list)  # for an account before any has ended
    _known: dict[str, Attempt] = field(default_factory=dict)
    _modules: list[str] = field(default_factory=list)  # found missing, so every recipe needs them
    _unexplained: dict[str | None, Recipe] = field(default_factory=dict)  # by symptom

    def __post_init__(self) -> None:
        self._scratch, project = self.engine.project, self.project
        pythons = [f"3.{minor}" for minor in project.pythons if not project.excludes(f"3.{minor}")]
        self._repairs = Repairs(self.registry, pythons, project.to_install_for)
        locker = Locker(partial(self._lock, versions_only=True), self.registry)
        self._moves = Moves(self.registry, locker, changes_between=self.knowledge.changes_between)

    def run(self, starts: Iterable[Recipe], budget: int) -> Conclusion[Attempt]:
        proposers: list[Proposer[Attempt, Repair]] = [
            self._complete_the_lock,
            partial(build_repairs, self.registry),
            partial(substitutes, self.registry),
            self._cure_the_error,
        ]
        return search(map(self._keeping_cures, starts), self, proposers, budget)

    @property
    def furthest(self) -> Attempt:
        def how_far(attempt: Attempt) -> tuple[int, bool, int]:
            if result := attempt.result:
                return result.updates, result.reason != "import", attempt.depth
            return 0, False, len(attempt.recipe.notes)

        return max(self.runs or self._unbuilt or self._underway, key=how_far)

    def crossed(self, lock: Lock) -> list[SilentChange]:
        """The measured changes since the project's own versions: its pins, or those of its day."""
        asked = {need.name: need for need in self.project.declared.requirements}
        own, day = dict(lock.versions), self._own_day or date.max
        for name in filter(self.knowledge.fingerprints.of_package, lock.versions):
            need = asked.get(name) or Requirement(name)
            allowed = self.registry.matching(name, need.specifier)
            then = [x.version for x in allowed if x.is_ordinary and x.day and x.day <= day]
            if not need.url:
                own[name] = pinned(need) or str(max(then, default=own[name]))
        return self.knowledge.changes_between(own, lock.versions)

    def stack(self, recipe: Recipe) -> Stack:
        folder = self.copies.out if recipe.installs_project else self.project.folder
        unchosen = Repair(None, *(Drop(pair.partner) for pair in builds.unpaired(recipe)))
        stack = recipe.apply(unchosen).stack(f"{recipe.python}-{SMOKE}", folder)
        packages = stack.packages
        if recipe.installs_project:  # our requirements take the place of its own
            ours = {package_name(one): one for one in packages.requirements}
            packages.requirements.append("-e .")
            settled = {*map(package_name, packages.overrides), *packages.exclude}
            for name in dict.fromkeys(one.name for one in self.project.declared.requirements):
                if name in ours.keys() - settled:
                    packages.overrides.append(ours[name])
                elif name not in settled:
                    packages.exclude.append(name)
        cuda = Cuda(requirements=builds.cuda_builds(recipe)) if recipe.device == "cuda" else None
        return replace(stack, cuda=cuda, smokes=[SMOKE])

    def unattended(self, recipe: Recipe, lock: Lock, name: str) -> Smoke:
        """The command under `name`, with what the lock's packages need to run alone."""
        variables = self.smoke.env | recipe.env
        for package in _UNATTENDED.keys() & lock.versions.keys():
            variables |= _UNATTENDED[package]
        command, env = [*recipe.prefix, *self.smoke.command], dict(sorted(variables.items()))
        return structs.replace(self.smoke, name=name, command=command, env=env)

    def apply(self, attempt: Attempt, repair: Repair) -> Recipe | None:
        return attempt.repaired(repair)

    def attempt(self, recipe: Recipe) -> Attempt:
        self._own_day = self._own_day or recipe.as_of
        recipe = fit_to_registry(with_imports(recipe, self.project, self._modules), self.registry)
        is_script = own_code.is_own_script(self.smoke.command[0], self.project)
        if is_script and not recipe.installs_project:
            recipe = recipe.apply(_INSTALL)
        chosen = recipe.requirements, recipe.bounds, recipe.cpu_builds, recipe.prefix, recipe.env
        key = repr((self.stack(recipe), chosen))
        if key not in self._known:
            self._known[key] = self._attempt(recipe)
        return self._known[key]

    def _attempt(self, recipe: Recipe) -> Attempt:
        self.engine.project = self.copies.out if recipe.installs_project else self._scratch
        if recipe.installs_project:
            self.copies.fill(self.copies.out)
        self._underway = [Attempt(recipe, "the attempt did not end")]
        self.on_attempt()
        try:
            is_draft = builds.awaits_builds(recipe, recipe.requirements)
            lock = self._lock(recipe, versions_only=is_draft)
        except BuildFailed as error:
            return self._ended(Attempt(recipe, str(error), build_error=error))
        is_draft = builds.awaits_builds(recipe, lock.versions)
        if is_draft or for_constraints(recipe, lock, self.project):
            return Attempt(recipe, "its lock is not complete", lock=lock)
        if earlier := self._known.get(key := what_runs(recipe, lock)):
            return earlier
        self.copies.fill(self.engine.project)
        stack, smoke = (
            self.stack(recipe),
            self.unattended(recipe, lock, f"attempt{len(self.runs) + 1}"),
        )
        name = f"{stack.id}_{smoke.name}_{lock.device}"
        probe = Probe(stack=stack, target=lock.target, lock=lock, smoke=smoke, name=name)
        if (attempt := Attempt.of(recipe, self.engine.run(probe))).is_run:
            self._known[key] = attempt
        return self._ended(attempt)

    def _lock(self, recipe: Recipe, *, versions_only: bool) -> Lock:
        """A partner is left out until it is chosen, as PyPI may have deleted all that fit."""
        unchosen = Repair(None, *(Exclude(pair.partner) for pair in builds.unpaired(recipe)))
        stack = self.stack(recipe.apply(unchosen))
        target = target_here()._replace(device=recipe.device)
        like = list(recipe.like)
        return self.engine.lock(
            Probe(stack=stack, target=target, like=like, versions_only=versions_only)
        )

    def _ended(self, attempt: Attempt) -> Attempt:
        (self.runs if attempt.is_run else self._unbuilt).append(attempt)
        self.listener.attempt_ended(len(self.runs) if attempt.is_run else 0, attempt)
        if attempt.error:
            self.on_attempt()
        return attempt

    def _complete_the_lock(self, attempt: Attempt) -> Iterator[Proposal]:
        recipe, lock = attempt.recipe, attempt.lock
        if attempt.is_run or attempt.build_error or not lock:
            return
        if constrained := for_constraints(recipe, lock, self.project):
            yield constrained
        elif pairs := [one for one in builds.unpaired(recipe) if one.package in lock.versions]:
            yield from self._pair(recipe, pairs[0], Version(lock.versions[pairs[0].package]))
        else:
            yield from builds.cpu_builds(recipe, lock.versions, self.registry.conda)

    def _pair(self, recipe: Recipe, pair: Pair, version: Version) -> Iterator[Proposal]:
        after = recipe.after
        if repairs := builds.pairings(recipe, pair, version, self.project, self.registry):
            yield from repairs
        elif after and (needed := own_code.needed_by_own_code(pair.package, after.result)):
            yield Conclusion("hopeless", after, _NO_PARTNER.format(needed, pair.partner))
        else:
            error = f"no {pair.partner} can be installed for {pair.package} {version}"
            self._unbuilt.append(Attempt(recipe, error))

    def _cure_the_error(self, attempt: Attempt) -> Iterator[Proposal]:
        if (result := attempt.result) is None:
            return
        if attempt.refusal and not any(x.kind == "drift" for x in attempt.findings):
            refused = f"the command refused its arguments, so correct them: {attempt.refusal}"
            yield Conclusion("hopeless", attempt, refused)
        yield from self._repairs.supply_the_machine(attempt)
        yield from self._repairs.take_a_newer_python(attempt)
        is_needed = own_code.needs_installing(attempt.cause, self.project)
        if is_needed and not attempt.recipe.installs_project:
            yield _INSTALL
        if why := own_code.own_bug(result, attempt.cause, self.project):
            yield Conclusion("own bug", attempt, why)
        yield from earlier_commits(attempt)
        yield from self._repairs.follow_doctor(attempt)
        if module := missing_module(attempt):
            yield from self._add_module(module, attempt)
        elif not attempt.cause and (advice := _NO_ERROR.get(result.reason or "")):
            yield Conclusion("hopeless", attempt, f"no error points at a package: {advice}")
        elif _follows_a_move(attempt) or own_code.may_be_drift(
            result, attempt.cause, self.project.code.files
        ):
            yield from self._guess(attempt)
        else:
            yield Conclusion("hopeless", attempt, "nothing shows that a version is at fault")

    def _add_module(self, module: str, attempt: Attempt) -> Iterator[Proposal]:
        for repair in self._repairs.add_the_missing_module(attempt):
            self._modules.append(module)
            yield repair
        is_after_a_guess = any(repair.cost >= GUESS for repair in attempt.recipe.history)
        if not (self.project.provider(module) or "." in module or is_after_a_guess):
            url = self.project.url_of(module)
            is_lost = url and package_name(module) not in attempt.versions
            why = _OUT_OF_REACH.format(module, url) if is_lost else _NO_PROVIDER.format(module)
            yield Conclusion("hopeless", attempt, why)

    def _guess(self, attempt: Attempt) -> Iterator[Proposal]:
        """After these come other builds, and then other days."""
        recipe = attempt.recipe
        first = self._unexplained.setdefault(attempt.symptom, recipe)
        if (first.as_of, first.pairings) != (recipe.as_of, recipe.pairings):
            why = "the same error came with other versions, so they may not be its cause"
            yield Conclusion("hopeless", self.furthest, why)
        yield from islice(self._moves.propose(attempt), _MOST_MOVES)

    def _keeping_cures(self, recipe: Recipe) -> Recipe:
        """A recipe for another day, with what has already been shown to cure an error."""
        cured = [x for x in self.runs if x.recipe.after and x.depth > x.recipe.after.depth]
        if not cured:
            return recipe
        proven = max(reversed(cured), key=lambda run: run.depth).recipe
        day = recipe.as_of or date.today()
        recipe = recipe.with_supplies_of(proven)
        for name, bounds in proven.bounds.items() - recipe.bounds.items():
            found = BUNDLED.matching(name, bounds) or self.registry.matching(name, bounds)
            # A minimum that lies after that day was needed by packages which are now older too.
            if any(one.day and one.day <= day for one in found):
                asked = recipe.requirements.get(name)
                both = bounds & asked.specifier if asked else bounds
                both = both if any(one.version in both for one in found) else bounds
                why = f"kept {name}{bounds}, which cured an error of an earlier attempt"
                recipe = recipe.apply(Repair(why, Require(name, both), Bound(name, bounds)))
        return recipe


def _follows_a_move(attempt: Attempt) -> bool:
    before = attempt.recipe.after.versions if attempt.recipe.after else {}
    return any(attempt.versions.get(name) != version for name, version in before.items())


def earlier_commits(attempt: Attempt) -> Iterator[Repair]:
    """A package from git goes back to the day before a known fault was committed."""
    for finding in attempt.findings:
        rule = load_rules().get(finding.rule or "")
        if rule and rule.committed and (asked := attempt.recipe.requirements.get(rule.packages[0])):
            day = rule.committed - timedelta(days=1)
            url = asked.url and url_as_of(asked.url, day, move_a_pin=True)
            if url and url != asked.url:
                why = f"took {asked.name} from git as it stood on {day}: {finding.explanation}"
                yield Repair(why, Require(asked.name, url=url))
