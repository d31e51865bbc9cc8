"""What an error of gin's shows: whether its files ask the project for something that it lacks."""

import re
from difflib import get_close_matches
from pathlib import Path

from rlharness.logs.tracebacks import Failure
from rlharness.packages.project.folder import source_files

_STALE_BINDING = re.compile(
    r"Configurable '(?:[\w.]*\.)?(\w+)' doesn't have a parameter named '(\w+)'"
)
_UNKNOWN_NAME = re.compile(r"No configurable matching (?:reference )?'@?(?:[\w.]*/)*([\w.]+)")
_DEFINITION = re.compile(
    r"^[ \t]*(?:class|def) (\w+)|(?:configurable|register)\([^()]*?[\"'](?:[\w.]*\.)?(\w+)[\"']",
    re.MULTILINE,
)
_ALIKE = 0.6


def unknown_name(cause: Failure | None) -> str | None:
    """The configurable that gin could not find, as the file spells it."""
    found = cause and _UNKNOWN_NAME.match(cause.message)
    return found[1] if found else None


def own_fault(cause: Failure, project: Path) -> str | None:
    """None if a library may be meant, since another release of that may have the name."""
    if binding := _STALE_BINDING.match(cause.message):
        if any(binding[1] in names for names in _definitions(project).values()):
            return f"A gin file sets {binding[2]}, which your own {binding[1]} does not take."
        return None
    if not (dotted := unknown_name(cause)):
        return None
    *modules, name = dotted.split(".")
    meant = {
        path: names
        for path, names in _definitions(project).items()
        if list(_module_of(path)[-len(modules) :]) == modules or not modules
    }
    naming = f"{_place_of(dotted, project)} names {dotted}"
    for path in (path for path in meant if name in meant[path]):
        return (
            f"{naming}. {path} defines it, but gin does not know it: "
            "make it configurable, and import that module before the file is parsed."
        )
    if modules and meant:
        alike = get_close_matches(name, sorted(set().union(*meant.values())), 1, _ALIKE)
        nearest = f" The nearest that it has is {alike[0]}." if alike else ""
        return f"{naming}, and the project's {min(meant)} has no {name}.{nearest}"
    return None


def lacking(cause: Failure | None, project: Path) -> str:
    """For a name that may be a library's, once other versions have not brought it."""
    if not (dotted := unknown_name(cause)):
        return ""
    return f"{_place_of(dotted, project)} names {dotted}, which the project does not define."


def _definitions(project: Path) -> dict[Path, set[str]]:
    return {
        path.relative_to(project): {x or y for x, y in _DEFINITION.findall(_text(path))}
        for path in source_files(project, ".py")
    }


def _module_of(path: Path) -> tuple[str, ...]:
    return path.parent.parts if path.stem == "__init__" else path.with_suffix("").parts


def _place_of(dotted: str, project: Path) -> str:
    """Many files may name it, and the error does not always say which was read."""
    named = re.compile(rf"[^#]*(?<![\w.]){re.escape(dotted)}\b")
    places = [
        f"{path.relative_to(project)}, line {number},"
        for path in sorted(source_files(project, ".gin"))
        for number, line in enumerate(_text(path).splitlines(), 1)
        if named.match(line)
    ]
    if len(places) > 1:
        return f"A gin file, such as {places[0]}"
    return places[0] if places else "A gin binding"


def _text(path: Path) -> str:
    return path.read_text("utf-8", errors="replace")
