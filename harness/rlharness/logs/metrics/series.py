"""One metric over a whole run: its curve and its last values, from one log file or several."""

import hashlib
import math
import struct
from collections import deque
from collections.abc import Iterable, Mapping
from itertools import combinations
from operator import itemgetter
from pathlib import PurePath
from typing import NamedTuple

from rlharness.logs.metrics.points import (
    LogFile,
    Point,
    Unreadable,
    Wanted,
    listing,
    reader_of,
)
from rlharness.model.stacks import Source

MOST_POINTS = 20_000  # of a curve; a longer one is thinned as it is read
MOST_NAMES = 10_000
_NOUNS = {"tensorboard": "tag", "csv": "column", "jsonl": "key", "wandb": "key"}
_BY_STEP = itemgetter(0)


class Series(NamedTuple):
    curve: list[tuple[int, float]]  # its finite values
    last: list[float]
    has_steps: bool  # otherwise the curve counts readings, from 0
    digest: str  # of every value and step, also of those that the curve lacks


class _Part:
    """What is kept of one file's points."""

    def __init__(self, name: str, points: Iterable[Point], last: int, most: int) -> None:
        self.name = name
        self.last: deque[tuple[int, float]] = deque(maxlen=last)
        kept: list[tuple[int, int, float]] = []
        digest, pack = hashlib.sha256(), struct.Struct("<qd").pack
        stride, step, final, has_steps = 1, 0, None, False
        for number, (its_step, value, _) in enumerate(points):
            if its_step is not None:
                step, has_steps = its_step, True
            digest.update(pack(step, value))
            self.last.append((step, value))
            if not math.isfinite(value):
                continue
            final = number, step, value
            if number % stride == 0 or not kept:
                kept.append(final)
                if len(kept) > most:
                    kept, stride = kept[::2], stride * 2
        if final and kept[-1] != final:
            kept.append(final)
        self.kept, self.digest = kept, digest.digest()
        steps = {step for _, step, _ in kept} | {step for step, _ in self.last}
        self.low, self.high = min(steps, default=0), max(steps, default=0)
        # A writer that is given no step puts 0 beside every value.
        self.has_steps = has_steps and (steps != {0} or len(kept) < 2)


def read_series(source: Source, logs: Mapping[str, LogFile], last: int = 1) -> Series:
    """`logs` are by the names to show. Unreadable says why there is no series."""
    wanted, reader, parts = Wanted(source.name, source.step), reader_of(source.kind), []
    for name, log in sorted(logs.items()):
        try:
            part = _Part(name, reader.points(log, wanted), last, MOST_POINTS // len(logs) + 100)
        except (Unreadable, OSError) as error:
            raise Unreadable(f"{name}: {getattr(error, 'strerror', error)}") from error
        parts += [part] if part.last else []
    if not parts:
        raise Unreadable(_absent(source, logs))
    _require_one_run(source, parts, logs)
    # Names hold times and process ids, so they must not decide the order.
    parts.sort(key=lambda part: (part.low, part.high, part.digest))
    has_steps, ends = all(part.has_steps for part in parts), list(parts[0].last)
    if len(parts) > 1:
        ends = sorted((point for part in parts for point in part.last), key=_BY_STEP)[-last:]
    curve = [(step if has_steps else at, value) for x in parts for at, step, value in x.kept]
    return Series(
        sorted(curve, key=_BY_STEP),
        [value for _, value in ends],
        has_steps,
        hashlib.sha256(b"".join(part.digest for part in parts)).hexdigest()[:16],
    )


def names_in(source: Source, logs: Iterable[LogFile]) -> list[str]:
    """In the order in which they first appear."""
    found: dict[str, None] = {}
    for log in logs:
        for name in reader_of(source.kind).names(log):
            if len(found) < MOST_NAMES:
                found[name] = None
    return list(found)


def _absent(source: Source, logs: Mapping[str, LogFile]) -> str:
    from difflib import get_close_matches

    noun, where = _NOUNS[source.kind], listing(sorted(logs), most=3)
    present = names_in(source, logs.values())
    if not present or source.name in present:
        return f"it logged no number under {source.name!r} in {where}"
    nearest = get_close_matches(source.name, present, n=5, cutoff=0.4)
    others = listing(list(dict.fromkeys([*nearest, *present])))
    return f"it logged no {noun} {source.name!r} in {where}; the {noun}s are {others}"


def _require_one_run(source: Source, parts: list[_Part], logs: Mapping[str, LogFile]) -> None:
    """Files may follow one another, or be those of a run's workers. Otherwise they may be of two
    things, such as training and evaluation, whose values must not be mixed."""
    if len(parts) < 2:
        return
    is_of_workers = source.kind == "tensorboard"
    if source.kind == "csv":
        from rlharness.logs.metrics.csv import is_monitor

        is_of_workers = all(is_monitor(logs[part.name]) for part in parts)
    for a, b in combinations(parts, 2):
        if is_of_workers and PurePath(a.name).parent == PurePath(b.name).parent:
            continue
        if not (a.has_steps and b.has_steps) or (a.low <= b.high and b.low <= a.high):
            remedy = "narrow the glob" if source.csv or source.jsonl else "give a glob as `files`"
            raise Unreadable(
                f"both {a.name} and {b.name} have {source.name!r} for the same steps: "
                f"{remedy} to choose one"
            )
