"""The source of a stack's agents, for a user to copy and edit."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from rlharness.execution.inputs import module_files
from rlharness.execution.job import source_files
from rlharness.model.stacks import Smoke
from rlharness.system.files import create_file


def write_examples(smokes: Sequence[Smoke], project: Path, folder: Path) -> dict[str, str]:
    """Copy the files of each agent's first smoke, and return the command that runs it there."""
    commands: dict[str, str] = {}
    for smoke in smokes:
        if smoke.module and smoke.agent and smoke.agent not in commands:
            for name, path in module_files(smoke.module, source_files(smoke, project)).items():
                create_file(folder / name, path.read_bytes())
            commands[smoke.agent] = shlex.join(["python", "-m", smoke.module, *smoke.args])
    return commands
