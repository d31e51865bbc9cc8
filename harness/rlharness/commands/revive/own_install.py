"""When the project itself must be installed: having its folder on the path is mostly enough."""

import re
import shutil

from rlharness.commands.revive.project import Project
from rlharness.commands.revive.recipe import Recipe
from rlharness.logs.missing import missing_in
from rlharness.logs.tracebacks import Failure
from rlharness.packages.local_projects import is_project
from rlharness.packages.project.folder import import_roots
from rlharness.system.files import read_text

_NO_METADATA = re.compile(r"PackageNotFoundError|DistributionNotFound")
_NOT_REGISTERED = re.compile(r"NameNotFound|NamespaceNotFound|UnregisteredEnv")


def is_named_by(program: str, project: Project) -> bool:
    """Whether the command is one of the project's own scripts."""
    if re.search("python|/", program) or shutil.which(program) or not is_project(project.folder):
        return False
    return bool(re.search(rf"(?<![\w-]){re.escape(program)}[\"']?\s*=", _packaging(project)))


def is_needed_by(cause: Failure | None, project: Project) -> bool:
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


def installing(recipe: Recipe, project: Project) -> Recipe | None:
    """None if it is installed already."""
    if recipe.installs is not None:
        return None
    names = tuple(dict.fromkeys(one.name for one in project.declared.requirements))
    return recipe.changed("installed the project itself, as the command needs that", installs=names)


def _packaging(project: Project) -> str:
    paths = (project.folder / name for name in ("pyproject.toml", "setup.py", "setup.cfg"))
    return "\n".join(read_text(path) for path in paths if path.is_file())
