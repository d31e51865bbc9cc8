"""Pinning the packages that were installed from git, from a folder, or from one file."""

import re
from pathlib import Path
from urllib.parse import urlsplit

from packaging.direct_url import DirectUrl

from rlharness.commands.freeze.plan import Plan, Project
from rlharness.model.errors import BadInput
from rlharness.model.package_lists import local_project
from rlharness.packages.installed import Installed
from rlharness.packages.local_projects import is_project
from rlharness.system.files import local_path
from rlharness.system.git import (
    git,
    is_clean_submodule,
    is_ignored,
    published_at,
    top_of,
)


def pin_git(plan: Plan, package: Installed, origin: DirectUrl, project: Project) -> str | None:
    """Returns why not, if others cannot get its commit."""
    assert origin.vcs_info
    commit, url = origin.vcs_info.commit_id, origin.url.removeprefix("git+")
    if origin.vcs_info.vcs != "git" or not re.fullmatch(r"[0-9a-f]{7,64}", commit):
        plan.leave_out(package, "cannot-install", "it comes from a repository that is not git's")
    elif not url.startswith("file:"):
        _pin_commit(plan, package, url, commit, origin.subdirectory, project)
    elif remote := published_at(local_path(url), commit):
        _pin_commit(plan, package, remote, commit, origin.subdirectory, project)
    else:
        return f"its commit {commit[:12]} is only on this machine"
    return None


def _pin_commit(
    plan: Plan, package: Installed, url: str, commit: str, inside: str | None, project: Project
) -> None:
    if (public := project.public(f"git+{url}")) is None:
        detail = "the address of its repository holds a secret, or names your registry's server"
        plan.leave_out(package, "cannot-install", detail)
        return
    public += "" if urlsplit(public).path else "/"  # or the commit would be read as the server
    ending = f"#subdirectory={inside}" if inside else ""
    plan.requirements[package.name] = f"{package.name} @ {public}@{commit}{ending}"


def pin_folder(plan: Plan, package: Installed, folder: Path, project: Project) -> str | None:
    """Returns why not, if others cannot get the folder and its installed files may stand in."""
    relative = project.relative(folder)
    requirement = f"{'-e ' * package.is_editable}{relative}"
    named = local_project(requirement)
    has_name = named is not None and named.path == relative
    is_inside = project.holds(folder) and not is_ignored(project.folder, relative)
    if is_inside and project.is_other_repository(folder):
        is_inside = is_clean_submodule(folder)
    if not _is_installable(folder):
        if not package.is_editable:
            return "its folder no longer holds a project"
        plan.leave_out(package, "not-found", f"its folder {folder} no longer holds a project")
    elif is_inside and has_name:
        plan.requirements[package.name] = requirement
        plan.notes.append(
            f"{package.name} is installed from {relative}/, and follows changes there"
        )
    elif not is_inside and _pin_checkout(plan, package, folder, project):
        pass
    elif not package.is_editable:
        return "a copy of the project will not have its folder"
    elif has_name and (project.holds(folder) or project.is_near(folder)):
        plan.requirements[package.name] = requirement
        detail = (
            f"a copy of the project will not have {relative} as it is: commit it in the project"
        )
        plan.differs(package, "outside-project", f"{detail}, or push it to a git server")
    else:
        detail = f"no relative path can name its folder {folder}: move it into the project"
        plan.leave_out(package, "outside-project", f"{detail}, or push it to a git server")
    return None


def _is_installable(folder: Path) -> bool:
    try:
        return is_project(folder)
    except BadInput:
        return False


def _pin_checkout(plan: Plan, package: Installed, folder: Path, project: Project) -> bool:
    """Pin a clone of someone's repository to today's commit, if that is published."""
    top, commit = top_of(folder), git(folder, "rev-parse", "HEAD")
    if not (top and commit) or project.folder.is_relative_to(top):
        return False
    if (remote := published_at(folder, commit)) is None:
        return False
    inside = folder.relative_to(top).as_posix() if folder != top else ""
    _pin_commit(plan, package, remote, commit, inside, project)
    return True
