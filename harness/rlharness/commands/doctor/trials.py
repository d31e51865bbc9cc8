"""Running the user's command in a fresh copy of their environment, with some packages changed."""

import os
import shutil
import stat
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.requirements import Requirement

from rlharness.environments.clone import copy_files
from rlharness.environments.existing import inspect_interpreter
from rlharness.environments.install import install_checked
from rlharness.execution.job import make_job
from rlharness.execution.local import LocalExecutor
from rlharness.execution.run import run_job
from rlharness.knowledge.base import Knowledge
from rlharness.knowledge.diagnosis.fixes import install_requirements, plan_fix
from rlharness.knowledge.diagnosis.installation import Installation
from rlharness.model.errors import BadInput, BuildFailed, CannotRun, NotInStack
from rlharness.model.interpreter import Interpreter
from rlharness.model.progress import Progress, silent
from rlharness.model.stacks import Smoke
from rlharness.model.targets import Target, uv_platform
from rlharness.packages.catalogue import main_names
from rlharness.registries.sources import Sources
from rlharness.registries.uv import Uv
from rlharness.search.best_first import Cost
from rlharness.search.recipe import Attempt, Bound, Move, Recipe, Repair, Require, WheelsOnly
from rlharness.system import cache


def copy_environment(original: Interpreter, folder: Path, progress: Progress = silent) -> None:
    """A virtual environment on the same Python, with a copy of each package that it can import.

    If the folder holds an earlier copy, only the packages' files that differ are copied again.
    """
    for entry in [*folder.glob("*"), *folder.glob("lib/*")]:
        if entry != folder / "lib" and not (entry / "site-packages").is_dir():
            _remove(entry)
    making = [str(original.executable), "-I", "-m", "venv", "--without-pip", str(folder)]
    if (done := subprocess.run(making, capture_output=True, text=True, check=False)).returncode:
        raise CannotRun("system", f"cannot copy {original.prefix}: {done.stdout}{done.stderr}")
    sources = [x for x in original.path if x.endswith(("site-packages", "dist-packages"))]
    site = next(folder.glob("lib/*/site-packages"))
    lacking = list(_clear(list(filter(os.path.isdir, sources)), site))
    for source in dict.fromkeys(sources):
        names = [name for place, name in lacking if place == source]
        copy_files(Path(source), site, names, progress, follow_links=True)
    # A conda package finds its libraries by a relative path.
    for library in original.prefix.glob("lib/*.[sd][oy]*"):
        (folder / "lib" / library.name).symlink_to(library)
    for program in original.executable.parent.iterdir():
        if not os.path.lexists(copy := folder / "bin" / program.name):
            _copy_program(program, copy, original.executable.parent)


def _clear(sources: list[str], site: Path, inside: str = "") -> Iterator[tuple[str, str]]:
    """Remove what differs from the sources, and yield each file to copy, after its source.

    Of two with one name, the first wins.
    """
    wanted = {x.name: (top, x) for top in reversed(sources) for x in os.scandir(f"{top}/{inside}")}
    kept = set()
    for entry in list(os.scandir(site / inside)):
        if entry.name in wanted and _is_current(entry, wanted[entry.name][1]):
            kept.add(entry.name)
        else:
            _remove(Path(entry))
    for name, (source, entry) in wanted.items():
        if entry.is_dir():
            (site / inside / name).mkdir(exist_ok=True)
            yield from _clear([source], site, f"{inside}{name}/")
        elif name not in kept and entry.is_file():
            yield source, inside + name


def _is_current(copy: os.DirEntry[str], source: os.DirEntry[str]) -> bool:
    if copy.is_symlink() or not source.is_file():
        return not copy.is_symlink() and copy.is_dir() and source.is_dir()
    return copy.is_file() and _stamp(copy) == _stamp(source)


def _stamp(file: os.DirEntry[str]) -> tuple[int, int, int]:
    """Bytecode does not keep its time in a copy, and Python checks it against its source."""
    status = file.stat()
    changed = 0 if "/__pycache__/" in file.path else status.st_mtime_ns
    return status.st_size, changed, status.st_mode & (stat.S_IRUSR | stat.S_IXUSR)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink()


def _copy_program(program: Path, copy: Path, old_folder: Path) -> None:
    """A script that names the environment's Python gets the copy's. Any other is linked."""
    with suppress(OSError), program.open("rb") as file:
        start = file.read(1000)
        if start.startswith(b"#!") and bytes(old_folder / "python") in start:
            copy.write_bytes((start + file.read()).replace(bytes(old_folder), bytes(copy.parent)))
            copy.chmod(0o755)
            return
    copy.symlink_to(program)


def install_into(
    folder: Path, requirements: Sequence[str], progress: Progress, wheels_only: Sequence[str] = ()
) -> None:
    """As `pip install` would, with their dependencies. Raises BuildFailed or CannotRun."""
    with cache.scratch_folder(progress) as scratch:
        uv = Uv(folder / "bin" / "python", uv_platform(), Sources(Path.cwd()), scratch, progress)
        doing = "install " + " ".join(requirements)
        arguments = [*(f"--only-binary={name}" for name in wheels_only), "--", *requirements]
        install_checked(lambda x: uv.run(doing, "install", *x, *arguments), folder, progress)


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
