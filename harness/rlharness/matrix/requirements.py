"""Requirements as text: checking them, naming them, and reading them from a project's files."""

import re
import tomllib
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from rlharness.errors import BadInput
from rlharness.files import read_text
from rlharness.matrix.model import Packages
from rlharness.privacy import without_credentials

_URL = re.compile(r"(git\+)?(https?|ssh|file)://\S+")
OPTION = re.compile(r"(--[a-z-]+|-[a-z])[\s=]*(.*)")


def package_name(requirement: str) -> str:
    """The package that a PyPI requirement or a conda spec names. A bare URL is its own name."""
    if _URL.fullmatch(requirement):
        return requirement
    return canonicalize_name(re.split(r"[^\w.-]", requirement.strip(), maxsplit=1)[0])


def check_requirement(text: str, where: str) -> None:
    if _URL.fullmatch(text):
        return
    shown = without_credentials(text)
    try:
        Requirement(text)
    except InvalidRequirement as error:
        problem = str(error).splitlines()[0]
        raise BadInput(f"{where}: {shown!r} is not a requirement: {problem}") from error
    if not text.isprintable():
        raise BadInput(f"{where}: {shown!r} must be one line of plain text")


def read_requirements(path: Path, within: tuple[Path, ...] = ()) -> Packages:
    """The dependencies in a pyproject.toml, or what a pip requirements file asks for."""
    if path.resolve() in within:
        raise BadInput(f"{path} includes itself")
    text = read_text(path)
    if path.suffix.lower() == ".toml":
        return _project_dependencies(text, path)
    found = Packages()
    for number, line in logical_lines(text):
        where = f"{path.name}, line {number}"
        if (option := OPTION.fullmatch(line)) is None:
            check_requirement(line, where)
            found.requirements.append(line)
        elif option[1] in ("-r", "--requirement"):
            inner = read_requirements(path.parent / option[2], (*within, path.resolve()))
            found.requirements += inner.requirements
            found.find_links += inner.find_links
            found.indexes += inner.indexes
        elif option[1] in ("-f", "--find-links"):
            found.find_links.append(option[2])
        elif option[1] in ("-i", "--index-url", "--extra-index-url"):
            found.indexes.append(option[2])
        elif option[1] in ("-e", "--editable") and _URL.fullmatch(option[2]):
            found.requirements.append(option[2])
        else:
            raise BadInput(f"{where}: a lock cannot hold {without_credentials(line)!r}")
    return found


def logical_lines(text: str) -> list[tuple[int, str]]:
    lines, pending = [], ""
    for number, line in enumerate(text.split("\n"), start=1):
        line = pending + re.sub(r"(^|\s)#.*", "", line).strip()
        if line.endswith("\\"):
            pending = line[:-1] + " "
            continue
        pending = ""
        line = " ".join(re.sub(r"\s--hash[=\s]\S+", "", line).split())
        # The project itself needs no install: its smokes run in its folder.
        if line and not re.fullmatch(r"((-e|--editable)[ =]?)?\./?", line):
            lines.append((number, line))
    return lines


def _project_dependencies(text: str, path: Path) -> Packages:
    try:
        dependencies = tomllib.loads(text)["project"]["dependencies"]
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path} is not valid TOML: {error}") from error
    except (KeyError, TypeError) as error:
        raise BadInput(f"{path} has no `project.dependencies`") from error
    if not isinstance(dependencies, list):
        raise BadInput(f"{path}: `project.dependencies` must be a list")
    for dependency in dependencies:
        check_requirement(str(dependency), path.name)
    return Packages(requirements=dependencies)
