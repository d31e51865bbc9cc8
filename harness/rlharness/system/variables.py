"""pip's `${NAME}`, which keeps a value out of a file. It is filled in only where it is used."""

import os
import re
from collections.abc import Mapping

from rlharness.model.errors import CannotRun
from rlharness.model.package_lists import VARIABLE

# In the address of a local file, the matrix's folder. uv and PDM have the same word.
PROJECT_ROOT = "PROJECT_ROOT"


def expanded_where_set(text: str, given: Mapping[str, str] | None = None) -> str:
    """As pip does it: a variable that is unset or empty stays as it is written."""

    def value(found: re.Match[str]) -> str:
        return (given or {}).get(found[1]) or os.environ.get(found[1]) or found[0]

    return VARIABLE.sub(value, text)


def expanded(text: str, given: Mapping[str, str] | None = None) -> str:
    """Raises CannotRun if a variable is unset or empty."""
    for name in VARIABLE.findall(text):
        if not ((given or {}).get(name) or os.environ.get(name)):
            message = f"an address of packages needs the variable {name}, which is not set: set it"
            raise CannotRun("settings", message)
    return expanded_where_set(text, given)
