"""Why the frameworks in a user's own environment would not use a GPU, by a dry run's checks."""

import os
from collections.abc import Collection
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from rlharness.environments.existing import inspect_interpreter
from rlharness.execution.dry_run.assess import assess
from rlharness.execution.dry_run.facts import Build, Observed
from rlharness.execution.dry_run.observe import FRAMEWORKS, library_facts, observe, that_compute
from rlharness.model.cards import DryRun
from rlharness.model.errors import CannotRun
from rlharness.model.results import Finding
from rlharness.system.gpus import present_gpus, usable_gpus, visible_cards


def check_cuda(python: Path, packages: Collection[str], *, is_asked_for: bool) -> DryRun | None:
    """None if nothing suggests that a GPU is wanted, or no framework could use one."""
    is_wanted = is_asked_for or bool(present_gpus())
    if not is_wanted and not any(name.startswith(("nvidia-cu", "jax-cuda")) for name in packages):
        return None
    interpreter = inspect_interpreter(python, FRAMEWORKS)
    if not (frameworks := that_compute([x for x in FRAMEWORKS if x in interpreter.modules])):
        return None
    variables = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}
    with TemporaryDirectory(prefix="rlh-") as scratch:
        observed = observe(frameworks, interpreter, variables, Path(scratch), visible_cards())
    if not is_wanted:
        observed.builds = {name: x for name, x in observed.builds.items() if x != Build()}
    if not observed.builds and not observed.ending:
        return None
    found = assess(observed, is_locked=False)
    problems = found.problems + (_problems_of_the_machine(observed) if is_wanted else [])
    return replace(found, passed=not problems, problems=problems)


def _problems_of_the_machine(observed: Observed) -> list[str]:
    majors = [build.cuda.partition(".")[0] for build in observed.builds.values() if build.cuda]
    problems, drivers = [], library_facts()["oldest-drivers"]
    try:
        usable_gpus(max((drivers.get(major, 0) for major in majors), default=None), {})
    except CannotRun as obstacle:
        problems.append(str(obstacle))
    platforms = os.environ.get("JAX_PLATFORMS") or "cuda"
    if "jax" in observed.builds and not platforms.startswith(("cuda", "gpu")):
        problems.append(f"JAX_PLATFORMS={platforms} keeps JAX off the GPU: unset it")
    return problems


def as_findings(found: DryRun) -> list[Finding]:
    return [
        Finding(kind="setup", confidence="proven", explanation=f"{problem.rstrip('.')}.")
        for problem in found.problems
    ]
