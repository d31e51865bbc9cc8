"""What one run of a fingerprint printed, and whether two such runs differ by more than rounding."""

import json
import math
from array import array
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec

from rlharness.knowledge.fingerprints.records import Difference
from rlharness.system.files import digest_of

MARK = "fingerprint "
# Shares of an aspect's largest number. One step rounds by about 1e-15 or 1e-7 of it, and a mass
# that is off by 1% moves it by about 1e-3.
DOUBLE_TOLERANCE, SINGLE_TOLERANCE = 1e-6, 1e-4
_ABOUT_ZERO = 1e-12
_LARGEST_SINGLE = "3.403e+38"  # as a bound of a space it means the same as no bound
_LONGEST_SHOWN = 90

Values = Mapping[str, Any]  # by aspect: a number, a text, or nested lists of them


class _Line(msgspec.Struct):
    subject: str
    values: dict[str, Any] = {}
    error: str | None = None
    switch: str | None = None


@dataclass
class Reading:
    values: dict[str, Values] = field(default_factory=dict)  # by subject
    errors: dict[str, str] = field(default_factory=dict)
    switched: dict[str, dict[str, Values]] = field(default_factory=dict)  # by switch and subject


def parse_reading(output: str) -> Reading:
    """ValueError is raised for a line that has the mark and is not a fingerprint."""
    reading = Reading()
    for text in output.split("\n"):
        if not text.startswith(MARK + "{"):
            continue
        line = msgspec.convert(json.loads(text.removeprefix(MARK)), _Line)  # json knows NaN
        if line.switch:
            if line.values:
                reading.switched.setdefault(line.switch, {})[line.subject] = line.values
        elif line.error is not None:
            reading.errors[line.subject] = line.error
        elif line.values:
            reading.values[line.subject] = line.values
    return reading


def compare(old: Values, new: Values) -> Difference | float:
    """The real difference, or else the size of the rounding. Only shared aspects count."""
    aspects, sizes, rounding = {}, list[float](), 0.0
    for aspect in (name for name in new if name in old):
        before, after = list(_leaves(old[aspect])), list(_leaves(new[aspect]))
        if len(before) != len(after):
            aspects[aspect] = f"{len(before)} values -> {len(after)}"
            continue
        allowed = max(_allowance(before), _allowance(after))
        gaps = [(_gap(a, b), a, b) for a, b in zip(before, after, strict=True) if a != b]
        gaps = [(gap, a, b) for gap, a, b in gaps if gap]
        real = [gap for gap, a, b in gaps if gap > allowed or float not in (type(a), type(b))]
        if not real:
            rounding = max([rounding, *(gap for gap, *_ in gaps)])
            continue
        sizes += filter(math.isfinite, real)
        if len(after) == 1:
            aspects[aspect] = f"{_shown(before[0])} -> {_shown(after[0])}"
        else:
            by = f", by up to {max(real):.2g}" if math.isfinite(max(real)) else ""
            aspects[aspect] = f"{len(real)} of {len(after)} values{by}"
    if not aspects:
        return float(f"{rounding:.1g}")
    size = float(f"{max(sizes):.3g}") if sizes else None
    return Difference(size=size, aspects=aspects, before=behaviour(old), after=behaviour(new))


def behaviour(values: Values) -> str:
    """A digest. If two are equal, the values differ by rounding at most; the converse may fail."""
    coarse = {}
    for aspect in sorted(values):
        leaves = list(_leaves(values[aspect]))
        digits = -math.floor(math.log10(_allowance(leaves)))
        coarse[aspect] = [repr(round(x, digits) + 0.0 if type(x) is float else x) for x in leaves]
    return digest_of(coarse)[:8]


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value)]
    if isinstance(value, list):
        for item in value:
            yield from _leaves(item)
    else:
        yield value.replace(_LARGEST_SINGLE, "inf") if isinstance(value, str) else value


def _allowance(leaves: list[Any]) -> float:
    """Numbers that all fit single precision were computed in it. Round ones fit by chance."""
    floats = [x for x in leaves if type(x) is float and math.isfinite(x)]
    is_single = array("f", floats).tolist() == floats and not all(
        (x * 256) % 1 == 0 for x in floats
    )
    tolerance = SINGLE_TOLERANCE if is_single else DOUBLE_TOLERANCE
    return max(tolerance * max(map(abs, floats), default=0), _ABOUT_ZERO)


def _gap(old: Any, new: Any) -> float:
    """Between two values that are not equal. It is infinite unless both are finite numbers."""
    if not {type(old), type(new)} <= {int, float}:
        return math.inf
    if math.isnan(old) or math.isnan(new):
        return 0 if math.isnan(old) and math.isnan(new) else math.inf
    return float(abs(old - new))


def _shown(value: Any) -> str:
    text = " ".join(str(value).split())
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}..."
