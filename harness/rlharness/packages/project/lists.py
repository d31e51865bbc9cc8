"""Lists of packages: requirements files, pasted freezes, and conda's environment files."""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import yaml

from rlharness.model.errors import BadInput
from rlharness.model.stacks import Packages
from rlharness.packages.pip_files import Entry, filled_in, included_file, read_entries
from rlharness.packages.project.dependencies import ON_DISK, Dependencies
from rlharness.packages.requirements import anchored, apply_option, hashes_of
from rlharness.system.files import read_text

_CONDA_ROW = re.compile(r"[\w.-]+(=\d[^=\s]*=\S+| \d\S* (py|h[0-9a-f]{7}|<pip>|\d)\S*( \S+)?)")
_TABLE_ROW = re.compile(r"([\w.-]+)(?: | ?= ?)(\d[\w.+!]*)(?: [/~]\S*)?")
_MEANT_AS_A_REQUIREMENT = re.compile(r"\w[\w.-]* ?(\[.*)?([<>=!~@;(].*)?|[\w+]+://\S+")
_PATH = re.compile(r"[.~]*/.*|\.(\[.*\])?|[\w.-]+/[\w./-]*|file:.*")


def read_list(path: Path, text: str | None = None) -> Dependencies:
    """Read a list of packages, or `text` from that file. What names no package is skipped."""
    found, constraints = Dependencies(files=[path]), Dependencies()
    for entry in read_entries(path, text):
        option, value, where = entry.option, entry.value, entry.where
        part = constraints if entry.is_constraint else found
        if not (option + value).strip("-= `"):  # the rule under a table's head
            continue
        if option in ("", "--editable"):
            _read_package(entry, part, found.options)
        elif option == "--requirement":
            part.files.append(included_file(entry.file, value, where))
        elif not apply_option(entry, found.options, path.parent):
            found.skip(option, "a lock cannot hold these options")
    found.options = anchored(found.options, path.parent)
    found.optional, found.constraints = [*constraints.requirements], constraints.requirements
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


def _read_package(entry: Entry, found: Dependencies, options: Packages) -> None:
    line, where = entry.value, entry.where
    if "://" not in line and "@" not in line:  # in an address, a variable stays until it is used
        line = filled_in(line, where)
        if "://" in line:
            raise BadInput(f"{where}: write {entry.value!r} as NAME @ {entry.value}")
    for name in dict.fromkeys(name for name, _ in entry.own_options if name != "--hash"):
        found.skip(name, "a lock cannot hold these options")
    hashes = tuple(one for one in entry.own_options if one.name == "--hash")
    options.hashes += hashes_of(line, entry._replace(own_options=hashes))
    if _CONDA_ROW.fullmatch(line) or re.match(r"(?i)python ?(=|==| ) ?\d", line):
        found.add_conda(line, where)
    elif row := _TABLE_ROW.fullmatch(line):
        found.add(f"{row[1]}=={row[2]}", where)
    elif _PATH.fullmatch(line) or (entry.option and "://" not in line):
        found.skip(line, ON_DISK)
    elif _MEANT_AS_A_REQUIREMENT.fullmatch(line):
        found.add(line, where)
    else:
        found.skip(where, "these lines name no package")


class CondaFile(NamedTuple):
    channels: list[str]
    specs: list[str]
    pip: str  # as a requirements file


def read_conda_file(path: Path) -> CondaFile:
    try:
        document = yaml.safe_load(read_text(path))
    except (yaml.YAMLError, RecursionError) as error:
        raise BadInput(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    entries = document.get("dependencies") if isinstance(document, dict) else None
    if not isinstance(entries, list):
        raise BadInput(f"{path} has no list of `dependencies`")
    specs, from_pip = [], []
    for entry in filter(None, entries):
        if not isinstance(entry, dict):
            specs.append(str(entry))
        elif isinstance(listed := entry.get("pip") or [], list):
            from_pip += [str(line).replace("-r file:", "-r ") for line in listed]
        else:
            raise BadInput(f"{path}: `pip` must be a list")
    channels = document.get("channels") or []
    channels = channels if isinstance(channels, list) else [channels]
    return CondaFile(list(map(str, channels)), specs, "\n".join(from_pip))


def read_conda_environment(path: Path) -> Dependencies:
    file, found = read_conda_file(path), Dependencies(files=[path])
    for spec in file.specs:
        found.add_conda(spec, path.name)
    found.extend(read_list(path, file.pip))
    return found
