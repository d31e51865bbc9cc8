"""What git knows: when a project was last worked on, and where a dependency stood on a day."""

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


def _git(folder: Path | str, *arguments: str) -> str | None:
    try:
        done = subprocess.run(
            ["git", "-C", str(folder), *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_SECONDS,
            env=os.environ | {"GIT_TERMINAL_PROMPT": "0"},
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout.strip() if done.returncode == 0 else None


def last_change(project: Path, files: Sequence[Path]) -> date | None:
    """Of these files, or else of any Python file: a README is touched long after the code."""
    inside = [f":(literal){path}" for path in files if path.resolve().is_relative_to(project)]
    for paths in filter(None, (inside, ["*.py"])):
        if stamp := _git(project, "log", "-1", "--no-show-signature", "--format=%ct", "--", *paths):
            return datetime.fromtimestamp(int(stamp), UTC).date()
    return None


@cache
def url_as_of(url: str, day: date, *, move_a_pin: bool = False) -> str | None:
    """A git URL that follows a branch, fixed at that day's commit. None if it is out of reach."""
    if not (parts := _GIT_URL.fullmatch(url)):
        return url
    address, ref = expanded(parts["address"]), expanded(parts["ref"] or "")
    with tempfile.TemporaryDirectory(prefix="rlh-") as clone:
        if _git(clone, "clone", "--bare", "--filter=tree:0", "--", address, ".") is None:
            return None
        tip = f"{'' if move_a_pin else 'refs/heads/'}{ref}" if ref else "HEAD"
        options = ["-1", "--first-parent", f"--before={day}T23:59:59Z", "--end-of-options"]
        commit = _git(clone, "rev-list", *options, tip, "--")
    return f"git+{parts['address']}@{commit}{parts['rest'] or ''}" if commit else url
