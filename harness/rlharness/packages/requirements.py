"""Requirements as text: checking them, naming them, and reading them from a project's files."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from rlharness.model.errors import BadInput
from rlharness.model.package_lists import BARE_URL
from rlharness.model.stacks import Packages
from rlharness.system.files import read_text
from rlharness.system.privacy import without_credentials

_OPTION = re.compile(r"(--[a-z-]+|-[a-z])[\s=]*(.*)")
_LONG_OPTIONS = {
    "-c": "--constraint",
    "-e": "--editable",
    "-f": "--find-links",
    "-i": "--index-url",
    "-r": "--requirement",
}
# A lock always has hashes, takes a wheel where there is one, takes a pre-release where no final
# release fits, and checks every certificate.
_WITHOUT_EFFECT = ("--pre", "--require-hashes", "--prefer-binary", "--no-binary", "--trusted-host")


def check_requirement(text: str, where: str) -> None:
    if BARE_URL.fullmatch(text):
        return
    shown = without_credentials(text)
    try:
        Requirement(text)
    except InvalidRequirement as error:
        problem = str(error).splitlines()[0]
        raise BadInput(f"{where}: {shown!r} is not a requirement: {problem}") from error
    if not text.isprintable():
        raise BadInput(f"{where}: {shown!r} must be one line of plain text")


def read_requirements(path: Path) -> Packages:
    """The dependencies in a pyproject.toml, or what a pip requirements file asks for."""
    if path.suffix.lower() == ".toml":
        return _project_dependencies(read_text(path), path)
    found = Packages()
    for entry in _entries(path, ()):
        _add_entry(found, *entry)
    while ":none:" in found.only_binary:  # pip's word for "forget those named so far"
        del found.only_binary[: found.only_binary.index(":none:") + 1]
    return found


def _add_entry(found: Packages, where: str, option: str, value: str) -> None:
    if option in ("", "--constraint") or (option == "--editable" and BARE_URL.fullmatch(value)):
        check_requirement(value, where)
        (found.constraints if option == "--constraint" else found.requirements).append(value)
    elif option == "--find-links":
        found.find_links.append(value)
    elif option in ("--index-url", "--extra-index-url"):
        found.indexes.append(value)
    elif option == "--only-binary" and re.fullmatch(r"(:all:|:none:|\w[\w.-]*+|,)+", value):
        found.only_binary += filter(None, value.split(","))
    elif option not in _WITHOUT_EFFECT:
        shown = without_credentials(f"{option} {value}".strip())
        raise BadInput(f"{where}: a lock cannot hold {shown!r}")


def _entries(path: Path, within: tuple[Path, ...]) -> Iterator[tuple[str, str, str]]:
    """The place, option and value of each entry, with included files read in.

    A requirement has no option, and one from a constraints file has `--constraint`.
    """
    if path.resolve() in within:
        raise BadInput(f"{path} includes itself")
    if path.suffix.lower() == ".toml":
        yield from ((path.name, "", one) for one in read_requirements(path).requirements)
        return
    for number, line in logical_lines(read_text(path)):
        where = f"{path.name}, line {number}"
        for option, value in split_options(line):
            if option not in ("--requirement", "--constraint"):
                yield where, option, value
                continue
            inner = _entries(included_file(path, value, where), (*within, path.resolve()))
            for place, kind, text in inner:
                constrains = option == "--constraint" and kind in ("", "--editable")
                yield place, option if constrains else kind, text


def split_options(line: str) -> list[tuple[str, str]]:
    """Each option of a line by its long name, with its unquoted value. A requirement's is ""."""
    parts = []
    for part in re.split(r" (?=--[a-z]|-[a-z] )", line):
        if option := _OPTION.fullmatch(part):
            value = re.sub(r"""^(["'])(.*)\1$""", r"\2", option[2])
            parts.append((_LONG_OPTIONS.get(option[1], option[1]), value))
        else:
            parts.append(("", part))
    return parts


def included_file(path: Path, name: str, where: str) -> Path:
    """The file that a `-r` or `-c` in `path` names."""
    if BARE_URL.fullmatch(name):
        raise BadInput(
            f"{where}: {without_credentials(name)} is a URL, whose content can change. "
            "Save a copy in the project, and name that file instead."
        )
    return path.parent / name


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
