"""The syntax of pip's requirements files: lines, options, and files that include others."""

import logging
import re
import shlex
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from rlharness.model.errors import BadInput
from rlharness.model.package_lists import VARIABLE, package_name
from rlharness.packages.pyproject import Pyproject
from rlharness.system.files import is_remote, local_path, read_text
from rlharness.system.privacy import without_credentials
from rlharness.system.variables import expanded_where_set

logger = logging.getLogger(__name__)

_SWITCHES = ("--no-index", "--no-require-hashes", "--pre", "--prefer-binary", "--require-hashes")
_OF_A_REQUIREMENT = ("--hash", "--config-settings", "--global-option", "--install-option")
_INCLUDES = ("--requirement", "--constraint")
_OPTIONS = (
    *(*_SWITCHES, *_OF_A_REQUIREMENT, *_INCLUDES),
    *("--editable", "--find-links", "--index-url", "--extra-index-url", "--trusted-host"),
    *("--no-binary", "--only-binary", "--all-releases", "--only-final", "--use-feature"),
)
_OTHER_NAMES = {
    "-C": "--config-settings",
    "-c": "--constraint",
    "-e": "--editable",
    "-f": "--find-links",
    "-i": "--index-url",
    "-r": "--requirement",
    "--pypi-url": "--index-url",
}
_COMMENT = re.compile(r"(^|\s)#.*")
_NEEDS_PIP = re.compile(r"(?m)^[ \t]*(-[rc]|--requirem|--cons|[\w.=<>~ \[\]-]*(\$\{\w|=\\$))")
_MOST_FILES = 1000


class Option(NamedTuple):
    name: str  # the long one, such as `--find-links`; empty for a requirement
    value: str


class Entry(NamedTuple):
    """A requirement or an option, as it is written. Its variables are not filled in."""

    option: str
    value: str
    where: str  # the file's name and the line, for messages
    file: Path
    is_constraint: bool = False  # its file was included by `-c`
    own_options: tuple[Option, ...] = ()  # of a requirement, such as its hashes


def read_entries(path: Path, text: str | None = None) -> Iterator[Entry]:
    """The entries of a file, or of `text` from it. Each `-r` or `-c` is followed by its file's.

    A TOML file gives its `project.dependencies`.
    """
    return _entries(path, text, (), [], is_constraint=False)


def _entries(
    path: Path, text: str | None, within: tuple[Path, ...], read: list[Path], *, is_constraint: bool
) -> Iterator[Entry]:
    if path.resolve() in within:
        raise BadInput(f"{path} includes itself")
    read.append(path)
    if len(read) > _MOST_FILES or len(within) > 50:
        raise BadInput(f"{read[0]} includes more than {_MOST_FILES} files, or more than 50 deep")
    if path.suffix.lower() == ".toml":
        if (dependencies := Pyproject(path).dependencies()) is None:
            raise BadInput(f"{path} has no `project.dependencies`")
        yield from (Entry("", str(one), path.name, path, is_constraint) for one in dependencies)
        return
    for number, line in _logical_lines(read_text(path) if text is None else text):
        where = f"{path.name}, line {number}"
        options = _options_in(line, where)
        own = tuple(one for one in options if one.name in _OF_A_REQUIREMENT)
        for option, value in _in_effect(options, where):
            yield Entry(option, value, where, path, is_constraint, own)
            if option in _INCLUDES:
                yield from _entries(
                    included_file(path, value, where),
                    None,
                    (*within, path.resolve()),
                    read,
                    is_constraint=option == "--constraint",
                )


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line with its number: continuations joined, and then comments removed."""
    pending, first = "", 0
    for number, line in enumerate([*text.splitlines(), ""], start=1):
        first = first or number
        if line.lstrip().startswith("#"):
            line = ""
        elif line.rstrip().endswith("\\"):
            pending += line.rstrip().rstrip("\\")
            continue
        if whole := _COMMENT.sub("", pending + line).strip():
            yield first, whole
        pending, first = "", 0


def _options_in(line: str, where: str) -> list[Option]:
    """The line's requirement, if it has one, and then its options."""
    if VARIABLE.match(line) and expanded_where_set(line).startswith("-"):
        raise BadInput(f"{where}: a variable may hold the value of an option, but not the option")
    requirement, rest = (*re.split(r"(?:^|\s)(?=--?[A-Za-z])", line, maxsplit=1), "")[:2]
    options = [Option("", " ".join(requirement.split()))] if requirement else []
    try:
        words = iter(shlex.split(rest))
    except ValueError as error:
        if not requirement:
            raise BadInput(f"{where}: a quote is not closed") from error
        return [Option("", line)]  # prose, which is for the caller to judge
    for word in words:
        if not word.startswith("-") or word == "-":  # as in a name with a space and no quotes
            options[-1] = options[-1]._replace(value=f"{options[-1].value} {word}".strip())
            continue
        name, _, value = word.partition("=") if word[1] == "-" else (word[:2], "", word[2:])
        name, value = _long_name(name), value.removeprefix("=")
        takes_next = name in _OPTIONS and name not in _SWITCHES and not value
        if takes_next and (not (value := next(words, "")) or value.startswith("--")):
            raise BadInput(f"{where}: {name} needs a value")
        options.append(Option(name, value))
    return options


def _long_name(name: str) -> str:
    """pip takes any beginning that fits only one option."""
    fitting = [one for one in _OPTIONS if one.startswith(name)]
    return _OTHER_NAMES.get(name) or (fitting[0] if len(fitting) == 1 else name)


def _in_effect(options: list[Option], where: str) -> list[Option]:
    """Those on which pip acts. One that it does not know stays, for the caller to refuse."""

    def first(*names: str) -> list[Option]:
        return [one for name in names for one in options if one.name == name][:1]

    unknown = [one for one in options if one.name and one.name not in _OPTIONS]
    silent = _OF_A_REQUIREMENT if first("", "--editable") else ()
    if not (kept := first("", "--editable", *_INCLUDES)):
        ordinary = [x for x in options if x.name in _OPTIONS and x.name not in _OF_A_REQUIREMENT]
        kept = [x for x in ordinary if x.name != "--find-links" or x in first("--find-links")]
        kept.sort(key=lambda one: one.name != "--index-url")
    for one in options:
        if not (one in kept or one in unknown or one.name in silent):
            remedy = "after its requirement" if one.name in _OF_A_REQUIREMENT else "on its own line"
            warn(f"{where}: {one.name} has no effect there, also in pip: put it {remedy}")
    return [*kept, *unknown]


@cache  # a command may read a file many times
def warn(message: str) -> None:
    logger.warning("warning: %s", message)


def included_file(path: Path, name: str, where: str) -> Path:
    """The file that a `-r` or `-c` in `path` names."""
    if is_remote(place := filled_in(name, where)):
        raise BadInput(
            f"{where}: {without_credentials(name)} is a URL, whose content can change. "
            "Save a copy in the project, and name that file instead."
        )
    return path.parent / local_path(place)


def as_one_list(path: Path, text: str) -> str:
    """A list of packages with its variables filled in, and with what its `-r` and `-c` add.

    Any other text stays as it is, so this serves a reader of lists in all formats.
    """
    if not _NEEDS_PIP.search(text):
        return text
    entries = [one for one in read_entries(path, text) if one.option in ("", "--editable")]
    required = {package_name(one.value) for one in entries if not one.is_constraint}
    return "\n".join(
        one.value if re.search("@|://", one.value) else filled_in(one.value, one.where)
        for one in entries
        if package_name(one.value) in required
    )


def filled_in(text: str, where: str) -> str:
    """With the values of its variables, for what is needed at once, such as a version."""
    for name in VARIABLE.findall(text):
        if VARIABLE.fullmatch(expanded_where_set(f"${{{name}}}")):
            raise BadInput(f"{where} needs the variable {name}, which is not set: set it")
    if "\0" in text:
        raise BadInput(f"{where} holds a NUL character: save the file as UTF-8")
    return expanded_where_set(text)
