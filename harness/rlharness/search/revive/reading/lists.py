"""Lists of packages: requirements files, pasted freezes, and conda's environment files."""

import re
from pathlib import Path

import yaml

from rlharness.errors import BadInput
from rlharness.files import read_text
from rlharness.matrix.requirements import OPTION, logical_lines
from rlharness.search.revive.reading.declared import Declared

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
        option = OPTION.fullmatch(line)
        if not line.strip("-= `"):  # the rule under a table's head
            continue
        if option is None or option[1] in ("-e", "--editable"):
            _read_entry(option[2] if option else line.partition(" --")[0], where, found)
        elif option[1] in ("-r", "--requirement"):
            found.absorb(read_list(path.parent / option[2], within))
        elif option[1] in ("-c", "--constraint"):
            found.optional += read_list(path.parent / option[2], within).requirements
        elif option[1] in ("-f", "--find-links"):
            place = option[2]
            found.find_links.append(place if "://" in place else str(path.parent / place))
        elif option[1] in ("-i", "--index-url", "--extra-index-url"):
            found.indexes.append(option[2])
        else:
            found.pass_over(option[1], "a lock has no use for these options")
    return found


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
