"""Whether two runs are the same, where they part, what else differed, and what each scores."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest
from statistics import fmean
from typing import Literal

from msgspec import Struct

from rlharness.model.numbers import is_close
from rlharness.model.results import ENDED_BADLY, CellResult
from rlharness.scores.statistics import Sample, interquartile_mean, interval

_STEPS = 20


class Estimate(Struct):
    """An interquartile mean over the seeds, and its 95% interval. One run has no interval."""

    value: float
    low: float | None = None
    high: float | None = None

    def __str__(self) -> str:
        if self.low is None or self.high is None:
            return f"{self.value:.4g}"
        return f"{self.value:.4g} [{self.low:.4g}, {self.high:.4g}]"


class Parting(Struct, kw_only=True):
    """The first numbers that differ by more than rounding. None: that run has none there."""

    seed: int
    what: Literal["return", "loss", "metric"]
    at: int  # updates for a return, or a log's step; otherwise its place among those reported
    a: float | None
    b: float | None


def has_numbers(run: CellResult) -> bool:
    is_whole = run.reason is None or (run.reason in ENDED_BADLY and run.return_after is not None)
    return is_whole and bool(run.curve or run.first_losses)


def are_identical(a: CellResult, b: CellResult) -> bool:
    """Results of earlier releases have no digests, and are judged by their curves."""
    digests = (
        (a.first_updates, b.first_updates),
        (a.last_parameters, b.last_parameters),
        (a.whole_curve, b.whole_curve),
    )
    same_digests = all(one == other for one, other in digests if one and other)
    return has_numbers(a) and has_numbers(b) and a.curve == b.curve and same_digests


def are_close(a: CellResult, b: CellResult) -> bool:
    if a.curve == b.curve and a.whole_curve and b.whole_curve and a.whole_curve != b.whole_curve:
        return False  # they differ at points that were not kept, by who knows how much
    if not (has_numbers(a) and has_numbers(b)) or parting(a, b, is_metric=False):
        return False
    return not (a.metric and a.curve and b.curve) or is_close(a.last_score, b.last_score)


def parting(a: CellResult, b: CellResult, *, is_metric: bool) -> Parting | None:
    what: Literal["metric", "return"] = "metric" if is_metric else "return"

    def in_curves() -> Iterator[Parting]:
        for one, other in zip_longest(a.curve, b.curve):
            if not (one and other and one[0] == other[0] and is_close(one[1], other[1])):
                at = min(point[0] for point in (one, other) if point)
                ours, theirs = (x[1] if x and x[0] == at else None for x in (one, other))
                yield Parting(seed=a.seed, what=what, at=at, a=ours, b=theirs)

    in_losses = (
        Parting(seed=a.seed, what="loss", at=at, a=one, b=other)
        for at, (one, other) in enumerate(zip(a.first_losses, b.first_losses, strict=False))
        if not is_close(one, other)
    )
    found = next(in_curves(), None) or next(in_losses, None)
    if found and a.has_steps and (a.whole_curve or b.whole_curve):
        return _in_thinned_curves(a, b) or found
    return found


def _in_thinned_curves(a: CellResult, b: CellResult) -> Parting | None:
    """The longer log may have kept only some of the points that the other kept."""

    def first_alone(ours: CellResult, theirs: CellResult) -> tuple[int, float, float | None] | None:
        for at, value in ours.curve:
            there = [other for step, other in theirs.curve if step == at]
            if not any(is_close(value, other) for other in there):
                return at, value, there[0] if there else None
        return None

    of_a, of_b = first_alone(a, b), first_alone(b, a)
    if of_a and (not of_b or of_a[0] >= of_b[0]):
        return Parting(seed=a.seed, what="metric", at=of_a[0], a=of_a[1], b=of_a[2])
    return of_b and Parting(seed=a.seed, what="metric", at=of_b[0], a=of_b[2], b=of_b[1])


def value_at(run: CellResult, at: float) -> float:
    """Between two points it is on their line. A run that has ended keeps its last value."""
    after = bisect_right(run.curve, at, key=lambda point: point[0])
    if after in (0, len(run.curve)):
        return run.curve[0 if after == 0 else -1][1]
    (start, low), (end, high) = run.curve[after - 1 : after + 1]
    return low + (high - low) * (at - start) / (end - start)


def grid(runs: Iterable[CellResult]) -> list[int]:
    """Even steps to the end of the longest run."""
    end = max((run.curve[-1][0] for run in runs if run.curve), default=0)
    return sorted({end * step // _STEPS for step in range(_STEPS + 1)})


def score(run: CellResult, points: Sequence[int], *, is_metric: bool) -> float | None:
    """A command's own score. A smoke of ours stops once it has learned, so its last return
    hides slow learning: it scores its mean return over `points`."""
    if not (has_numbers(run) and run.curve):
        return None
    return run.last_score if is_metric else fmean(value_at(run, at) for at in points)


def estimate(values: Sample) -> Estimate:
    return Estimate(interquartile_mean(values), *(interval(values) if len(values) > 1 else ()))


def band(runs: Sequence[CellResult], points: Sequence[int]) -> list[tuple[int, Estimate]]:
    drawn = [run for run in runs if run.curve]
    return [(at, estimate([value_at(run, at) for run in drawn])) for at in points if drawn]


class Changed(Struct):
    name: str
    a: str | None
    b: str | None

    def __str__(self) -> str:
        return f"{self.name} {self.a or 'absent'} → {self.b or 'absent'}"


def changed_packages(a: CellResult, b: CellResult) -> list[Changed]:
    if not (a.python and b.python):  # it was never built
        return []
    return _changed({"python": a.python, **a.packages}, {"python": b.python, **b.packages})


def changed_settings(a: CellResult, b: CellResult) -> list[Changed]:
    """What only one of them recorded, as an earlier release did not, is no change."""
    ours, theirs = _circumstances(a), _circumstances(b)
    both = [name for name in ours if ours[name] and theirs[name]]
    found = _changed({n: ours[n] for n in both}, {n: theirs[n] for n in both})
    if a.numerics and b.numerics:
        found += _changed(a.numerics.settings, b.numerics.settings)
    return found


def _circumstances(run: CellResult) -> dict[str, str]:
    numerics = run.numerics
    return {
        "commit": run.commit or "",
        "platform": run.platform,
        "device": run.device,
        "patches": ", ".join(f"{patch.file} ({patch.reason})" for patch in run.patches) or "none",
        "CPU": run.hardware.cpu,
        "CPU features": " ".join(numerics.cpu_features) if numerics else "",
        "threads": str(numerics.threads) if numerics else "",
        "GPU": run.hardware.gpu or "",
        "driver": run.hardware.driver or "",
    }


def _changed(a: Mapping[str, str], b: Mapping[str, str]) -> list[Changed]:
    names = dict.fromkeys([*a, *b])
    return [Changed(name, a.get(name), b.get(name)) for name in names if a.get(name) != b.get(name)]
