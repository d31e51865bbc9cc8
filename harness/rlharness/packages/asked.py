"""The requirements that a command line names, directly or through files."""

import re
from collections.abc import Sequence
from pathlib import Path

from rlharness.model.errors import BadInput
from rlharness.model.interpreter import PythonVersion
from rlharness.model.package_lists import combine, local_project
from rlharness.model.stacks import Packages
from rlharness.packages.local_projects import static_requirements
from rlharness.packages.project_locks import is_project_lock, read_packages, read_project_lock
from rlharness.packages.requirements import anchored, check_requirement

MOST_REQUIREMENTS = 1000


def asked_packages(requirements: Sequence[str], files: Sequence[Path]) -> Packages:
    for text in requirements:
        check_requirement(text, "the command line")
        if re.search(r"\.(txt|in|toml|lock|ya?ml)\Z", text, re.IGNORECASE) and Path(text).is_file():
            raise BadInput(f"{text} is a file. To read its requirements, write: -r {text}")
    groups = [Packages(requirements=[text.strip() for text in requirements])]
    for path in files:
        found = read_packages(path, Path.cwd())
        for project in filter(None, map(local_project, [*found.requirements])):
            found.requirements += static_requirements(Path(project.path).resolve())
        groups.append(anchored(found, Path.cwd()))
    asked = combine(*groups)
    if not asked.requirements:
        raise BadInput("Give at least one requirement, such as flax==0.7.0, or a file with -r.")
    if len(asked.requirements) + len(asked.constraints) > MOST_REQUIREMENTS:
        raise BadInput(f"There are more requirements than the limit of {MOST_REQUIREMENTS}.")
    return asked


def asked_python(python: str | None, files: Sequence[Path]) -> str | None:
    """The one that was given, or else that of a lock among the files."""
    for lock in map(read_project_lock, filter(is_project_lock, files)):
        if lock.is_complete or lock.python:
            python = PythonVersion(lock.python_for(python)).series
    return python
