"""The source of a stack's agents, for a user to copy and edit."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from rlharness.execution.inputs import module_files
from rlharness.execution.job import source_files
from rlharness.matrix.model import Matrix
from rlharness.model import names
from rlharness.model.stacks import Smoke
from rlharness.system.files import create_file

# Beside a smoke's module: its agent, free of the smokes' code, and a train.py that calls it.
_STARTER = "{module}_starter/"


def write_examples(smokes: Sequence[Smoke], project: Path, folder: Path) -> list[str]:
    """Copy the files of each agent's first smoke, and say how to run them."""
    lines: dict[str, list[str]] = {}
    for smoke in smokes:
        if smoke.module and smoke.agent and smoke.agent not in lines:
            lines[smoke.agent] = list(_write_example(smoke, smoke.module, project, folder))
    return [line for of_agent in lines.values() for line in of_agent]


def _write_example(smoke: Smoke, module: str, project: Path, folder: Path) -> Iterator[str]:
    sources = source_files(smoke, project)
    for name, path in module_files(module, sources).items():
        create_file(folder / name, path.read_bytes())
    command = shlex.join(["python", "-m", module, *smoke.args])
    yield f"example of {smoke.agent}: cd {shlex.quote(str(folder))} && {command}"

    starter, own = _STARTER.format(module=module.replace(".", "/")), folder / str(smoke.agent)
    if f"{starter}train.py" in sources:
        for name, path in sources.items():
            if name.startswith(starter):
                create_file(own / name.removeprefix(starter), path.read_bytes())
        yield f"{smoke.agent} on your own task: edit and run {shlex.quote(str(own / 'train.py'))}"


def implemented_elsewhere(matrix: Matrix, agent: str, here: Sequence[Smoke]) -> list[str]:
    """The smokes of that agent on the frameworks that are not `here`."""
    frameworks = {smoke.name.partition("/")[0] for smoke in here}
    return [
        smoke.name
        for smoke in matrix.smokes.values()
        if smoke.agent and names.find(agent, [smoke.agent])
        if smoke.name.endswith(f"/{smoke.agent}") and smoke.name.partition("/")[0] not in frameworks
    ]
