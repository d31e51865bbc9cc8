"""The syntax of pip's requirements files: lines, options, and files that include others."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from rlharness.model.errors import BadInput
from rlharness.model.package_lists import BARE_URL
from rlharness.packages.pyproject import Pyproject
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


class Entry(NamedTuple):
    """A requirement or an option, as it is written."""

    option: str  # its long name, such as `--find-links`; empty for a requirement
    value: str
    where: str  # the file's name and the line, for messages
    file: Path
    is_constraint: bool = False  # its file was included by `-c`


def read_entries(
    path: Path, text: str | None = None, within: tuple[Path, ...] = ()
) -> Iterator[Entry]:
    """The entries of a file, or of `text` from it. Each `-r` or `-c` is followed by its file's.

    A TOML file gives its `project.dependencies`. `within` lists the files that include this one.
    """
    if path.resolve() in within:
        raise BadInput(f"{path} includes itself")
    if path.suffix.lower() == ".toml":
        if (dependencies := Pyproject(path).dependencies()) is None:
            raise BadInput(f"{path} has no `project.dependencies`")
        yield from (Entry("", str(one), path.name, path) for one in dependencies)
        return
    for number, line in _logical_lines(read_text(path) if text is None else text):
        where = f"{path.name}, line {number}"
        for option, value in _split_options(line):
            yield Entry(option, value, where, path)
            if option in ("--requirement", "--constraint"):
                included = _included_file(path, value, where)
                for entry in read_entries(included, within=(*within, path.resolve())):
                    yield entry._replace(is_constraint=True) if option == "--constraint" else entry


def _split_options(line: str) -> list[tuple[str, str]]:
    """Each option of a line by its long name, with its unquoted value. A requirement's is ""."""
    parts = []
    for part in re.split(r" (?=--[a-z]|-[a-z] )", line):
        if option := _OPTION.fullmatch(part):
            value = re.sub(r"""^(["'])(.*)\1$""", r"\2", option[2])
            parts.append((_LONG_OPTIONS.get(option[1], option[1]), value))
        else:
            parts.append(("", part))
    return parts


def _included_file(path: Path, name: str, where: str) -> Path:
    """The file that a `-r` or `-c` in `path` names."""
    if BARE_URL.fullmatch(name):
        raise BadInput(
            f"{where}: {without_credentials(name)} is a URL, whose content can change. "
            "Save a copy in the project, and name that file instead."
        )
    return path.parent / name


def _logical_lines(text: str) -> list[tuple[int, str]]:
    """Each line with its number: continuations joined, and comments and hashes removed."""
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
