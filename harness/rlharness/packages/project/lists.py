"""Lists of packages: requirements files, pasted freezes, and conda's environment files."""

import re
from collections import defaultdict
from pathlib import Path

import yaml

from rlharness.model.errors import BadInput
from rlharness.packages.pip_files import read_entries
from rlharness.packages.project.dependencies import ON_DISK, Dependencies
from rlharness.system.files import read_text

_CONDA_ROW = re.compile(r"[\w.-]+(=\d[^=\s]*=\S+| \d\S* (py|h[0-9a-f]{7}|<pip>|\d)\S*( \S+)?)")
_TABLE_ROW = re.compile(r"([\w.-]+)(?: | ?= ?)(\d[\w.+!]*)(?: [/~]\S*)?")
_MEANT_AS_A_REQUIREMENT = re.compile(r"\w[\w.-]* ?(\[.*)?([<>=!~@;(].*)?|[\w+]+://\S+")
_PATH = re.compile(r"[.~]*/.*|\.(\[.*\])?|[\w.-]+/[\w./-]*|file:.*")


def read_list(path: Path, text: str | None = None) -> Dependencies:
    """Read a list of packages, or `text` from that file. What names no package is skipped."""
    found, constraints = Dependencies(files=[path]), Dependencies()
    for option, value, where, file, is_constraint in read_entries(path, text):
        part = constraints if is_constraint else found
        if not (option + value).strip("-= `"):  # the rule under a table's head
            continue
        if option in ("", "--editable"):
            _read_package(value, where, part)
        elif option == "--requirement":
            part.files.append(file.parent / value)
        elif option == "--find-links":
            found.find_links.append(value if "://" in value else str(file.parent / value))
        elif option in ("--index-url", "--extra-index-url"):
            found.indexes.append(value)
        elif option != "--constraint":
            part.skip(option, "a lock has no use for these options")
    found.optional = constraints.requirements
    _constrain(found)
    return found


def _constrain(found: Dependencies) -> None:
    """A list's optional entries are its constraints, which also bound what it requires."""
    constraints = defaultdict(list)
    for constraint in found.optional:
        constraints[constraint.name].append(constraint)
    for requirement in found.requirements:
        for constraint in constraints[requirement.name]:
            if not requirement.url and constraint.marker in (None, requirement.marker):
                requirement.specifier &= constraint.specifier


def _read_package(line: str, where: str, found: Dependencies) -> None:
    if _CONDA_ROW.fullmatch(line) or re.match(r"(?i)python ?(=|==| ) ?\d", line):
        found.add_conda(line, where)
    elif row := _TABLE_ROW.fullmatch(line):
        found.add(f"{row[1]}=={row[2]}", where)
    elif _PATH.fullmatch(line):
        found.skip(line, ON_DISK)
    elif _MEANT_AS_A_REQUIREMENT.fullmatch(line):
        found.add(line, where)
    else:
        found.skip(where, "these lines name no package")


def read_conda_environment(path: Path) -> Dependencies:
    try:
        document = yaml.safe_load(read_text(path))
    except (yaml.YAMLError, RecursionError) as error:
        raise BadInput(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    entries = document.get("dependencies") if isinstance(document, dict) else None
    if not isinstance(entries, list):
        raise BadInput(f"{path} has no list of `dependencies`")
    found, from_pip = Dependencies(files=[path]), []
    for entry in filter(None, entries):
        if not isinstance(entry, dict):
            found.add_conda(str(entry), path.name)
        elif isinstance(listed := entry.get("pip") or [], list):
            from_pip += [str(line).replace("-r file:", "-r ") for line in listed]
        else:
            raise BadInput(f"{path}: `pip` must be a list")
    found.extend(read_list(path, "\n".join(from_pip)))
    return found
