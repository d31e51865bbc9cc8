"""What a failure shows of the project itself: a bug in it, or that it must be installed."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from rlharness.commands.revive import gin_files
from rlharness.commands.revive.project import Project
from rlharness.knowledge.base import Knowledge
from rlharness.knowledge.diagnosis.failure import analyse
from rlharness.logs.missing import missing_in
from rlharness.logs.tracebacks import Failure
from rlharness.model.results import CellResult
from rlharness.packages.local_projects import is_project
from rlharness.packages.project.folder import import_roots
from rlharness.system.files import read_text

_OF_AN_INTERFACE = ("AttributeError", "TypeError", "ImportError", "KeyError")
_LINES_OF_A_CHECK = 4
_NO_METADATA = re.compile(r"PackageNotFoundError|DistributionNotFound")
_NOT_REGISTERED = re.compile(r"NameNotFound|NamespaceNotFound|UnregisteredEnv")


def own_bug(result: CellResult, cause: Failure | None, project: Project) -> str | None:
    """Why no other versions can help, if that is so."""
    if _checks_a_version(cause, project.code.files):
        return None
    if cause and (
        (why := gin_files.own_fault(cause, project.folder)) or gin_files.unknown_name(cause)
    ):
        return why
    if result.findings and (best := result.findings[0]).kind == "code":
        if best.maybe_unreleased:
            repository = f"--with '{best.packages[0]} @ git+URL'"
            return f"{best.explanation} Here, {repository} takes that day's commit."
        return best.explanation
    last = analyse(cause, Knowledge()).frames[-1:] if cause and not result.findings else []
    if cause and last and last[0].package is None and last[0].frame.source.startswith("raise "):
        frame = last[0].frame
        return f"Your own code raised this {cause.type}, at {frame.path}, line {frame.number}."
    return None


def _checks_a_version(cause: Failure | None, files: Sequence[Path]) -> bool:
    """Whether the project's own `raise` or `assert` follows a look at a version."""
    if not (cause and cause.frames):
        return False
    frame = cause.frames[-1]
    if not (frame.source.startswith(("raise ", "assert ")) and frame.number.isdigit()):
        return False
    near = slice(max(0, int(frame.number) - 1 - _LINES_OF_A_CHECK), int(frame.number))
    own = (path for path in files if path.name == Path(frame.path).name)
    return any(b"version" in b"".join(x.read_bytes().splitlines()[near]).lower() for x in own)


def may_be_drift(result: CellResult, cause: Failure | None, files: Sequence[Path]) -> bool:
    """Whether doctor suspects a clash, a library raised the error, or it is about an interface."""
    if any(x.kind == "drift" for x in result.findings) or _checks_a_version(cause, files):
        return True
    if gin_files.unknown_name(cause):
        return True
    if cause is None:  # compiled code that does not fit dies without a word
        return result.reason == "crash"
    return cause.type in _OF_AN_INTERFACE or bool(analyse(cause, Knowledge()).raised_by)


def needed_by_own_code(package: str, result: CellResult | None) -> str | None:
    """The one fix that was found, if it is about this package and no other is involved."""
    fixes = [fix for finding in (result.findings if result else []) for fix in finding.fix]
    alone = result and all(finding.packages == [package] for finding in result.findings)
    return fixes[0] if alone and len(fixes) == 1 else None


def is_own_script(program: str, project: Project) -> bool:
    """Whether the command is one of the project's own scripts."""
    if re.search("python|/", program) or shutil.which(program) or not is_project(project.folder):
        return False
    return bool(re.search(rf"(?<![\w-]){re.escape(program)}[\"']?\s*=", _packaging(project)))


def needs_installing(cause: Failure | None, project: Project) -> bool:
    """For its metadata, its entry points, or a module that its build compiles or writes."""
    if cause is None or not is_project(project.folder):
        return False
    if _NOT_REGISTERED.search(cause.type):
        return bool(re.search(r"entry.points|plugins", _packaging(project)))
    missing = missing_in(cause)
    if not missing or missing.kind not in ("name", "module"):
        return bool(_NO_METADATA.search(cause.type))
    top = missing.dotted.partition(".")[0]
    is_own = any((project.folder / root / top).is_dir() for root in import_roots(project.folder))
    return is_own or bool(re.search(rf"Extension\(\s*[\"']{re.escape(top)}\b", _packaging(project)))


def _packaging(project: Project) -> str:
    paths = (project.folder / name for name in ("pyproject.toml", "setup.py", "setup.cfg"))
    return "\n".join(read_text(path) for path in paths if path.is_file())
