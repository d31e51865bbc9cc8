"""Requirements for a stack: only what a lock can hold is accepted."""

import re
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from rlharness.model.errors import BadInput
from rlharness.model.package_lists import BARE_URL, local_project
from rlharness.model.stacks import Packages
from rlharness.packages.pip_files import read_entries
from rlharness.packages.pyproject import Pyproject
from rlharness.system.privacy import without_credentials

# A lock always has hashes, takes a wheel where there is one, takes a pre-release where no final
# release fits, and checks every certificate.
_WITHOUT_EFFECT = ("--pre", "--require-hashes", "--prefer-binary", "--no-binary", "--trusted-host")


def check_requirement(text: str, where: str, *, folders: bool = False) -> None:
    """Raise BadInput, naming `where`, unless it is a requirement, a URL or an allowed folder."""
    if BARE_URL.fullmatch(text) or (folders and local_project(text)):
        return
    shown = without_credentials(text)
    try:
        Requirement(text)
    except InvalidRequirement as error:
        problem = str(error).splitlines()[0]
        raise BadInput(f"{where}: {shown!r} is not a requirement: {problem}") from error
    if not text.isprintable():
        raise BadInput(f"{where}: {shown!r} must be one line of plain text")


def read_requirements(path: Path, *, folders: bool = False) -> Packages:
    """What a requirements file or a pyproject.toml asks for, with each requirement as written.

    Anything that a lock cannot hold is BadInput. `project.find` reads the same files leniently.
    """
    found = Packages()
    for option, value, where, _, is_constraint in read_entries(path):
        line = f"-e {value}" if option == "--editable" else option or value
        if folders and not is_constraint and local_project(line):
            found.requirements.append(line)
        elif not option or (
            option == "--editable" and (is_constraint or BARE_URL.fullmatch(value))
        ):
            check_requirement(value, where)
            (found.constraints if is_constraint else found.requirements).append(value)
        elif option == "--find-links":
            found.find_links.append(value)
        elif option in ("--index-url", "--extra-index-url"):
            found.indexes.append(value)
        elif option == "--only-binary" and re.fullmatch(r"(:all:|:none:|\w[\w.-]*+|,)+", value):
            found.only_binary += filter(None, value.split(","))
        elif option not in ("--requirement", "--constraint", *_WITHOUT_EFFECT):
            shown = without_credentials(f"{option} {value}".strip())
            raise BadInput(f"{where}: a lock cannot hold {shown!r}")
    while ":none:" in found.only_binary:  # pip's word for "forget those named so far"
        del found.only_binary[: found.only_binary.index(":none:") + 1]
    return found


def read_groups(path: Path, groups: list[str]) -> Packages:
    """What these dependency groups of a pyproject.toml ask for."""
    return Packages(requirements=Pyproject(path).groups(groups) if groups else [])
