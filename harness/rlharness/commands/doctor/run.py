"""A whole verification, from the request to the proven fix."""

import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from rlharness.commands.doctor.search import Conclusion, Search
from rlharness.commands.doctor.trials import Trial, Trials
from rlharness.knowledge.base import Knowledge
from rlharness.model.errors import BadInput
from rlharness.model.interpreter import Interpreter
from rlharness.model.progress import Progress
from rlharness.model.stacks import Smoke
from rlharness.model.targets import Device
from rlharness.packages.project.code import command_code
from rlharness.search.delivery import checked_command
from rlharness.system.cache import scratch_folder
from rlharness.system.host import target_here


def command_for_copies(words: Sequence[str], interpreter: Interpreter) -> list[str]:
    """The words after `--`, such that they start a copy's programs and not the original's."""
    name, *arguments = checked_command(words, Path.cwd())
    programs = interpreter.executable.parent
    path = os.pathsep.join([str(programs), os.environ.get("PATH", os.defpath)])
    if name != "python" and not shutil.which(name, path=path):
        where = "" if "/" in name else f" in {programs} or on PATH"
        raise BadInput(f"{name} is not a program that can be run{where}")
    return [Path(name).name if Path(name).absolute().parent == programs else name, *arguments]


def verify(
    interpreter: Interpreter,
    command: list[str],
    knowledge: Knowledge,
    progress: Progress,
    tell: Callable[[Trial], None],
    *,
    device: Device,
    timeout: float,
    run_for: float | None,
    network: bool,
    attempts: int,
) -> tuple[Conclusion, list[Trial]]:
    """The conclusion, and each run. The first is that of the environment as it is."""
    timeout = max(timeout, (run_for or 0) + 60)
    smoke = Smoke(command=command, timeout=timeout, run_for=run_for, network=network, cores="all")
    imported = command_code(Path.cwd(), command).modules
    with scratch_folder(progress) as scratch:
        target = target_here()._replace(device=device)
        trials = Trials(interpreter, smoke, target, scratch, progress)
        return Search(trials, knowledge, imported, attempts, tell).run(), trials.done
