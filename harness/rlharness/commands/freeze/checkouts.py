"""Asking git about a folder on this machine."""

import os
import re
import subprocess
from pathlib import Path


def git(folder: Path, *arguments: str) -> str | None:
    """What it prints, or None if it fails."""
    # Without that option, `status` would write to the user's checkout.
    command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
    try:
        done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return os.fsdecode(done.stdout).strip()


def top_of(folder: Path) -> Path | None:
    top = git(folder, "rev-parse", "--show-toplevel")
    return Path(top).resolve() if top else None


def published_at(folder: Path, commit: str) -> str | None:
    """The URL of a remote on another machine that is known to have the commit."""
    for remote in (git(folder, "remote") or "").split():
        url = git(folder, "config", f"remote.{remote}.url") or ""
        url = re.sub(r"^([\w.-]+@[\w.-]+):/?", r"ssh://\1/", url)  # as in git@host:me/repository
        holders = git(folder, "for-each-ref", f"--contains={commit}", f"refs/remotes/{remote}/")
        if holders and re.match(r"(https?|ssh)://", url):
            return url
    return None


def is_ignored(folder: Path, path: str) -> bool:
    return git(folder, "check-ignore", "--", path) is not None


def is_tracked(file: Path) -> bool:
    return bool(git(file.parent, "ls-files", "--", file.name))


def is_clean_submodule(folder: Path) -> bool:
    """Whether a commit of the repository around it can name these very files."""
    built = [f":(exclude){pattern}" for pattern in ("*.egg-info*", "*.pyc", "build")]
    is_submodule = bool(git(folder, "rev-parse", "--show-superproject-working-tree"))
    return is_submodule and not git(folder, "status", "--porcelain", "--", ".", *built)
