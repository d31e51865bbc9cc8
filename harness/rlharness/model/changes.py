"""A change of behaviour that a release brought without any error. The core is only handed these."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal

from msgspec import Struct

CROSSING = "Results may differ from earlier ones:"
_MOST_NAMED = 3


class SilentChange(Struct, kw_only=True):
    package: str
    release: str  # the first with the new behaviour
    subject: str  # such as Hopper-v4
    kind: Literal["changed", "rounding", "stops-working"]
    size: float | None  # the largest difference of one number
    basis: Literal["measured", "inferred"]  # inferred: a side lies among releases that did not run
    detail: str
    after: str | None = None  # if the releases between this one and `release` did not run
    switch: str | None = None  # a setting that restores the old behaviour
    switch_tried_in: str | None = None
    company: dict[str, str] = {}  # the versions that it was measured with
    alongside: dict[str, str] = {}  # other packages that had to move too


ChangesBetween = Callable[[Mapping[str, str], Mapping[str, str]], list[SilentChange]]


def none_known(old: Mapping[str, str], new: Mapping[str, str]) -> list[SilentChange]:
    return []


def releases_crossed(changes: Iterable[SilentChange]) -> int:
    return len({(change.package, change.release) for change in changes})


def in_brief(changes: Iterable[SilentChange]) -> list[str]:
    """A phrase for each release, such as `mujoco 3.5.0 changes Ant-v4 and Hopper-v4`."""
    subjects: dict[str, list[str]] = defaultdict(list)
    for change in changes:
        verb = "changes" if change.basis == "measured" else "may change"
        start = f"{change.package} {change.release} {verb}"
        if change.kind == "stops-working":
            start = f"crossing {change.package} {change.release} breaks"
        subjects[start].append(change.subject)
    return [f"{start} {_some_of(names)}" for start, names in subjects.items()]


def _some_of(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMED + 1:
        names = [*names[:_MOST_NAMED], f"{len(names) - _MOST_NAMED} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
