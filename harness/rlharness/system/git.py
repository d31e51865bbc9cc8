"""Asking git about a folder, or about where a dependency stood on a day."""

import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from datetime import UTC, date, datetime
from functools import cache
from pathlib import Path

from rlharness.system.variables import expanded

_SECONDS = 300
_GIT_URL = re.compile(r"git\+(?P<address>\w+://[^/]*/[^@#]+)(?:@(?P<ref>[^#]+))?(?P<rest>#.*)?")


def git(folder: Path | str, *arguments: str, **variables: str) -> str | None:
    """What it prints, or None if it fails."""
    try:
        done = subprocess.run(
            # Without that option, `status` would write to the user's checkout.
            ["git", "--no-optional-locks", "-C", str(folder), *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
            timeout=_SECONDS,
            env=os.environ | {"GIT_TERMINAL_PROMPT": "0"} | variables,
        )
    except (OSError, subprocess.SubprocessError):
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


def commit_of(folder: Path) -> str | None:
    """Its hash, followed by `-dirty` if a tracked file differs. None outside a repository."""
    # The bundled matrix is no part of a repository that rlharness is installed inside.
    ceiling = str(Path(__file__).parents[1])
    options = ["--always", "--dirty", "--abbrev=64", "--exclude=*"]
    return git(folder, "describe", *options, GIT_CEILING_DIRECTORIES=ceiling)


def last_change(project: Path, files: Sequence[Path]) -> date | None:
    """Of these files, or else of any Python file: a README is touched long after the code."""
    inside = [f":(literal){path}" for path in files if path.resolve().is_relative_to(project)]
    for paths in filter(None, (inside, ["*.py"])):
        if stamp := git(project, "log", "-1", "--no-show-signature", "--format=%ct", "--", *paths):
            return datetime.fromtimestamp(int(stamp), UTC).date()
    return None


@cache
def url_as_of(url: str, day: date, *, move_a_pin: bool = False) -> str | None:
    """A git URL that follows a branch, fixed at that day's commit. None if it is out of reach."""
    if not (parts := _GIT_URL.fullmatch(url)):
        return url
    address, ref = expanded(parts["address"]), expanded(parts["ref"] or "")
    with tempfile.TemporaryDirectory(prefix="rlh-") as clone:
        if git(clone, "clone", "--bare", "--filter=tree:0", "--", address, ".") is None:
            return None
        tip = f"{'' if move_a_pin else 'refs/heads/'}{ref}" if ref else "HEAD"
        options = ["-1", "--first-parent", f"--before={day}T23:59:59Z", "--end-of-options"]
        commit = git(clone, "rev-list", *options, tip, "--")
    return f"git+{parts['address']}@{commit}{parts['rest'] or ''}" if commit else url
