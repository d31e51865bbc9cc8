"""What can be read from a probe's script without running it."""

import ast
from pathlib import Path
from typing import Literal

from rlharness.knowledge.atlas.records import Library
from rlharness.system.files import digest_of, read_text

# How far a package was proved, the furthest first. The last is for one with nothing to import.
Proved = Literal["trained", "used", "imported", "installed"]


def probe_digest(entry: Library) -> str | None:
    """Blank lines, lines of comment and line ends do not count. None if there is no script."""
    if not Path(entry.probe).is_file():
        return None
    lines = map(str.rstrip, read_text(Path(entry.probe)).splitlines())
    code = [line for line in lines if line and not line.lstrip().startswith("#")]
    needs = [[need.install, need.when] for need in entry.needs]
    return digest_of([code, entry.extras, entry.requirements, *needs])


def probe_reach(entry: Library) -> Proved:
    """A script that calls nothing but `print` has only imported, whatever its entry says."""
    calls = (one for one in ast.walk(_parsed(entry)) if isinstance(one, ast.Call))
    if all(ast.unparse(call.func) == "print" for call in calls):
        return "imported"
    return "trained" if entry.trains else "used"


def probe_names(entry: Library, partner: str) -> bool:
    """If its code does not, only the library calls on the partner, perhaps just to import it."""
    return partner.replace("-", "_") in ast.unparse(_parsed(entry))


def probe_summary(entry: Library) -> str | None:
    """The first line of the script's docstring."""
    return (ast.get_docstring(_parsed(entry)) or "").partition("\n")[0] or None


def _parsed(entry: Library) -> ast.Module:
    try:
        return ast.parse(Path(entry.probe).read_bytes())
    except (OSError, SyntaxError, ValueError):  # running it is what reports that
        return ast.Module([], [])
