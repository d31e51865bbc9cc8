"""Running the user's command in a fresh copy of their environment, with some packages changed."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.requirements import Requirement

from rlharness.commands.doctor.scratch_copy import copy_environment, install_into
from rlharness.environments.existing import inspect_interpreter
from rlharness.execution.job import make_job
from rlharness.execution.local import LocalExecutor
from rlharness.execution.run import run_job
from rlharness.knowledge.base import Knowledge
from rlharness.knowledge.diagnosis.fixes import install_requirements, plan_fix
from rlharness.knowledge.diagnosis.installation import Installation
from rlharness.model.errors import BadInput, BuildFailed, NotInStack
from rlharness.model.interpreter import Interpreter
from rlharness.model.progress import Progress
from rlharness.model.stacks import Smoke
from rlharness.model.targets import Target
from rlharness.packages.catalogue import main_names
from rlharness.search.best_first import Cost
from rlharness.search.recipe import Attempt, Bound, Move, Recipe, Repair, Require, WheelsOnly

# A smoke starts without these, but the user's command must fail as it does for them.
_THE_USERS_OWN = ("PYTHONPATH", "HOME", "LD_", "XDG_", "JAX_", "XLA_", "TF_", "RAY_", "OMP_")


@dataclass(eq=False, repr=False, kw_only=True)
class Trial(Attempt):
    install: list[str]  # each package that differs from the user's, as an exact requirement
    log: str = ""
    interpreter: Interpreter | None = None  # None if the packages could not be installed
    installation: Installation | None = None  # once it is diagnosed
    stopped_after: float | None = None  # seconds, if it was still running then

    @property
    def success(self) -> str:
        """What it showed if it has no error. One that was stopped may have been hanging."""
        return f"runs for {self.stopped_after:g} s with no error" if self.stopped_after else "works"


@dataclass
class Trials:
    """The bench. It makes only changes that the user can repeat with one `pip install`."""

    original: Interpreter
    smoke: Smoke
    target: Target
    knowledge: Knowledge
    scratch: Path
    progress: Progress
    tell: Callable[[Trial], None]
    done: list[Trial] = field(default_factory=list)
    _known: dict[tuple[str, ...], Trial] = field(default_factory=dict)

    def apply(self, attempt: Trial, repair: Repair) -> Recipe | None:
        match repair.changes:
            case [Require(name, versions, extras)] | [Require(name, versions, extras), Bound()]:
                fix = f"{name}[{','.join(extras)}]{versions}"
            case [Bound(), Move(name, release)]:
                fix = f"{name}=={release.version}"
            case [WheelsOnly(name)] if name not in attempt.recipe.requirements:
                return attempt.repaired(repair)
            case _:
                return None
        assert attempt.installation
        return attempt.repaired(self.planned(fix, attempt.installation, repair.cost))

    def planned(self, fix: str, installation: Installation, cost: Cost) -> Repair:
        """The exact releases that meet the fix. The package that is meant to move comes first."""
        wanted = Requirement(fix)
        if "nightly" not in wanted.name:
            wanted.name = main_names().get(wanted.name, wanted.name)
        plan = plan_fix(
            str(wanted), installation, replace(self.knowledge, published=installation.published)
        )
        pins = install_requirements(str(wanted), plan, installation)
        return Repair(None, *(Require.of(Requirement(pin)) for pin in pins), cost=cost)

    def attempt(self, recipe: Recipe) -> Trial:
        """The copy stays until the next trial. A fault of the machine is raised as CannotRun."""
        requirements = sorted(map(str, recipe.requirements.values()))
        if (key := (*requirements, *recipe.wheels_only)) not in self._known:
            self._known[key] = trial = self._attempt(recipe, requirements)
            if trial not in self.done:
                self.done.append(trial)
                self.tell(trial)
        return self._known[key]

    def _attempt(self, recipe: Recipe, requirements: list[str]) -> Trial:
        copy_environment(self.original, folder := self.scratch / "copy", self.progress)
        try:
            if requirements:
                install_into(folder, requirements, self.progress, recipe.wheels_only)
        except BuildFailed as error:
            return Trial(recipe, str(error), True, error, install=requirements)
        variables = {k: v for k, v in os.environ.items() if k.startswith(_THE_USERS_OWN)}
        interpreter = inspect_interpreter(folder, variables=variables)
        same = (x for x in self.done if x.interpreter and x.versions == interpreter.packages)
        return next(same, None) or self._run_with(recipe, interpreter)

    def _run_with(self, recipe: Recipe, interpreter: Interpreter) -> Trial:
        # Importing the user's editable projects must not write into them.
        self.smoke.env = {"PYTHONDONTWRITEBYTECODE": "1", **interpreter.variables}
        job = make_job(self.smoke, interpreter, self.target, Path.cwd())
        ran = run_job(job, LocalExecutor(), self.scratch / "log", self.progress)
        ran.require_verdict()
        evidence, verdict = ran.evidence, ran.verdict
        if isinstance(evidence.error, NotInStack) and not self.done:
            raise BadInput(
                f"{self.smoke.command[0]} would run another Python than that of "
                f"{self.original.prefix}: start the command with `python`"
            )
        changed = interpreter.packages.items() - self.original.packages.items()
        return Trial(
            recipe,
            error=evidence.scrub(verdict.fault.detail) if verdict.fault else None,
            is_run=True,
            versions=interpreter.packages,
            cause=verdict.cause,
            install=[f"{name}=={version}" for name, version in sorted(changed)],
            log=evidence.log,
            interpreter=interpreter,
            stopped_after=self.smoke.run_for if evidence.reached_run_for else None,
        )
