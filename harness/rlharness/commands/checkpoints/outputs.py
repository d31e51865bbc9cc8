"""The numbers that a policy gives on fixed inputs: reading them, and comparing two sets."""

import math
import re
from pathlib import Path

from rlharness.logs.numbers import read_number
from rlharness.model.errors import BadInput
from rlharness.model.numbers import ROUNDING
from rlharness.system.files import MIB, read_text

SIZE_LIMIT = 16 * MIB
# An output near zero is a sum of larger terms, and carries their rounding.
_ROUNDING_OF_LARGEST = 1e-6
_MOST_NOISE = 1e-4  # or one huge output, such as a masked action's, would hide all the others


def read_outputs(path: Path, last_metric: str | None) -> list[float]:
    """The numbers in the file if the command wrote it, and otherwise its metric."""
    if path.is_file():
        words = re.findall(r"[^\s,\[\]]+", read_text(path, SIZE_LIMIT))
    else:
        words = [] if last_metric is None else [last_metric]
    if not words:
        raise BadInput(
            "it reported no outputs: write numbers to the file that RLHARNESS_OUTPUTS names, "
            "or print the smoke's metric"
        )
    numbers = []
    for word in words:
        if (number := read_number(word)) is None:
            raise BadInput(f"its outputs hold {word[:80]!r}, which is not a number")
        numbers.append(number)
    return numbers


def difference(saved: list[float], loaded: list[float]) -> str | None:
    """How the outputs differ by more than rounding, if they do. The saved ones are finite."""
    if len(saved) != len(loaded):
        return f"the count of outputs was {len(saved):,} when saved, and is {len(loaded):,}"
    noise = min(_ROUNDING_OF_LARGEST * max(map(abs, saved)), _MOST_NOISE)
    gaps = {
        index: math.inf if math.isnan(b) else abs(a - b)
        for index, (a, b) in enumerate(zip(saved, loaded, strict=True))
        if not math.isclose(a, b, rel_tol=ROUNDING, abs_tol=noise)
    }
    if not gaps:
        return None
    worst = max(gaps, key=gaps.__getitem__)
    change = f"was {saved[worst]:.6g} when saved, and is {loaded[worst]:.6g}"
    if len(saved) == 1:
        return f"the output {change}"
    return f"{len(gaps):,} of {len(saved):,} outputs changed; number {worst + 1} {change}"
