"""Running the user's command in a fresh copy of their environment, with some packages changed."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from rlharness.commands.doctor.scratch_copy import copy_environment, install_into
from rlharness.environments.existing import inspect_interpreter
from rlharness.execution.job import make_job
from rlharness.execution.judge import judge
from rlharness.execution.local import LocalExecutor
from rlharness.model.errors import BadInput, BuildFailed, CannotRun, NotInStack
from rlharness.model.interpreter import Interpreter
from rlharness.model.progress import Progress
from rlharness.model.stacks import Smoke
from rlharness.model.targets import Target

# A smoke starts without these, but the user's command must fail as it does for them.
_THE_USERS_OWN = ("PYTHONPATH", "HOME", "LD_", "XDG_", "JAX_", "XLA_", "TF_", "RAY_", "OMP_")


class Trial(NamedTuple):
    install: list[str]  # each package that differs from the user's, as an exact requirement
    error: str | None  # None if the command worked
    log: str = ""
    interpreter: Interpreter | None = None  # None if the packages could not be installed
    stopped_after: float | None = None  # seconds, if it was still running then

    @property
    def success(self) -> str:
        """What it showed if it has no error. One that was stopped may have been hanging."""
        return f"runs for {self.stopped_after:g} s with no error" if self.stopped_after else "works"


@dataclass
class Trials:
    original: Interpreter
    smoke: Smoke
    target: Target
    scratch: Path
    progress: Progress
    done: list[Trial] = field(default_factory=list)

    def run(self, requirements: Sequence[str]) -> Trial:
        """The copy stays until the next trial. A fault of the machine is raised as CannotRun.

        If the requirements give the packages of an earlier trial, that trial is returned.
        """
        self.progress("copy the environment")
        copy_environment(self.original, folder := self.scratch / "copy")
        try:
            if requirements:
                install_into(folder, requirements, self.progress)
        except BuildFailed as error:
            self.done.append(Trial(list(requirements), str(error)))
            return self.done[-1]
        variables = {k: v for k, v in os.environ.items() if k.startswith(_THE_USERS_OWN)}
        interpreter = inspect_interpreter(folder, variables=variables)
        for earlier in self.done:
            if earlier.interpreter and earlier.interpreter.packages == interpreter.packages:
                return earlier
        self.done.append(self._run_with(interpreter))
        return self.done[-1]

    def _run_with(self, interpreter: Interpreter) -> Trial:
        # Importing the user's editable projects must not write into them.
        self.smoke.env = {"PYTHONDONTWRITEBYTECODE": "1", **interpreter.variables}
        job = make_job(self.smoke, interpreter, self.target, Path.cwd())
        evidence = LocalExecutor().run(job, self.scratch / "log", self.progress)
        if isinstance(evidence.error, NotInStack) and not self.done:
            raise BadInput(
                f"{self.smoke.command[0]} would run another Python than that of "
                f"{self.original.prefix}: start the command with `python`"
            )
        verdict = judge(evidence, self.smoke)
        if verdict.outcome == "not-run" and verdict.fault:
            raise CannotRun(verdict.fault.reason, verdict.fault.detail)
        changed = interpreter.packages.items() - self.original.packages.items()
        install = [f"{name}=={version}" for name, version in sorted(changed)]
        error = evidence.scrub(verdict.fault.detail) if verdict.fault else None
        stopped_after = self.smoke.run_for if evidence.reached_run_for else None
        return Trial(install, error, evidence.log, interpreter, stopped_after)
