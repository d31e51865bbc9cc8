"""Matching a name as people type it, and suggesting the nearest when none matches."""

import difflib
import re
from collections.abc import Iterable

from rlharness.model.errors import BadInput


def _normalise(name: str) -> str:
    """The name without case or separators, so that `QR-DQN` and `qr_dqn` are `qrdqn`."""
    return re.sub(r"[-_\s]", "", name).casefold()


def find(name: str, known: Iterable[str]) -> str | None:
    known = set(known)
    if name in known:
        return name
    matches = [other for other in known if _normalise(other) == _normalise(name)]
    return matches[0] if len(matches) == 1 else None


def choose(name: str, known: Iterable[str], kind: str, where: str = "") -> str:
    known = list(known)
    if (found := find(name, known)) is not None:
        return found
    by_lower_case = {other.casefold(): other for other in known}
    nearest = difflib.get_close_matches(name.casefold()[:200], by_lower_case, n=1, cutoff=0)
    hint = f"did you mean {by_lower_case[nearest[0]]!r}?" if nearest else "there are none"
    raise BadInput(f"{where}{': ' if where else ''}unknown {kind} {name!r}; {hint}")
