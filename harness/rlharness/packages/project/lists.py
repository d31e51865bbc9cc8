"""Lists of packages: requirements files, pasted freezes, and conda's environment files."""

import re
from collections import defaultdict
from pathlib import Path

import yaml

from rlharness.model.errors import BadInput
from rlharness.packages.project.declared import Declared
from rlharness.packages.requirements import included_file, logical_lines, split_options
from rlharness.system.files import read_text

_CONDA_ROW = re.compile(r"[\w.-]+(=\d[^=\s]*=\S+| \d\S* (py|h[0-9a-f]{7}|<pip>|\d)\S*( \S+)?)")
_TABLE_ROW = re.compile(r"([\w.-]+)(?: | ?= ?)(\d[\w.+!]*)(?: [/~]\S*)?")
_MEANT_AS_A_REQUIREMENT = re.compile(r"\w[\w.-]* ?(\[.*)?([<>=!~@;(].*)?|[\w+]+://\S+")
_ON_DISK = re.compile(r"[.~]*/.*|\.(\[.*\])?|[\w.-]+/[\w./-]*|file:.*")


def read_list(path: Path, within: tuple[Path, ...] = ()) -> Declared:
    if path.resolve() in within:
        raise BadInput(f"{path} includes itself")
    return _read_lines(read_text(path), path, (*within, path.resolve()))


def _read_lines(text: str, path: Path, within: tuple[Path, ...]) -> Declared:
    found = Declared(files=[path])
    for number, line in logical_lines(text):
        where = f"{path.name}, line {number}"
        if not line.strip("-= `"):  # the rule under a table's head
            continue
        for option, value in split_options(line):
            if option in ("", "--editable"):
                _read_entry(value, where, found)
            elif option == "--requirement":
                found.absorb(read_list(included_file(path, value, where), within))
            elif option == "--constraint":
                inner = read_list(included_file(path, value, where), within)
                found.optional += inner.requirements + inner.optional
                found.find_links += inner.find_links
                found.indexes += inner.indexes
            elif option == "--find-links":
                found.find_links.append(value if "://" in value else str(path.parent / value))
            elif option in ("--index-url", "--extra-index-url"):
                found.indexes.append(value)
            else:
                found.pass_over(option, "a lock has no use for these options")
    _constrain(found)
    return found


def _constrain(found: Declared) -> None:
    """A list's optional entries are its constraints, which also bound what it requires."""
    constraints = defaultdict(list)
    for constraint in found.optional:
        constraints[constraint.name].append(constraint)
    for requirement in found.requirements:
        for constraint in constraints[requirement.name]:
            if not requirement.url and constraint.marker in (None, requirement.marker):
                requirement.specifier &= constraint.specifier


def _read_entry(line: str, where: str, found: Declared) -> None:
    if _CONDA_ROW.fullmatch(line) or re.match(r"(?i)python ?(=|==| ) ?\d", line):
        found.add_conda(line, where)
    elif row := _TABLE_ROW.fullmatch(line):
        found.add(f"{row[1]}=={row[2]}", where)
    elif _ON_DISK.fullmatch(line):
        found.pass_over(line, "they are folders or files, which run from where they are")
    elif _MEANT_AS_A_REQUIREMENT.fullmatch(line):
        found.add(line, where)
    else:
        found.pass_over(where, "these lines name no package")


def read_conda_environment(path: Path) -> Declared:
    try:
        document = yaml.safe_load(read_text(path))
    except (yaml.YAMLError, RecursionError) as error:
        raise BadInput(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    entries = document.get("dependencies") if isinstance(document, dict) else None
    if not isinstance(entries, list):
        raise BadInput(f"{path} has no list of `dependencies`")
    found, from_pip = Declared(files=[path]), []
    for entry in filter(None, entries):
        if not isinstance(entry, dict):
            found.add_conda(str(entry), path.name)
        elif isinstance(listed := entry.get("pip") or [], list):
            from_pip += [str(line).replace("-r file:", "-r ") for line in listed]
        else:
            raise BadInput(f"{path}: `pip` must be a list")
    found.absorb(_read_lines("\n".join(from_pip), path, (path.resolve(),)))
    return found
