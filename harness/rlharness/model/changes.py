"""A change of behaviour that a release brought without any error. The core is only handed these."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal

from msgspec import Struct

CROSSING = "Results may differ from earlier ones:"


class SilentChange(Struct, kw_only=True):
    package: str
    release: str  # the first with the new behaviour
    subject: str  # such as Hopper-v4
    kind: Literal["changed", "rounding", "stops-working"]
    size: float | None  # the largest difference of one number
    basis: Literal["measured", "inferred"]  # inferred: it may not lie between the two sides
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


def in_brief(changes: Iterable[SilentChange], most_named: int | None = 3) -> list[str]:
    """A phrase for each release, such as `mujoco 3.5.0 changes Ant-v4 and Hopper-v4`."""
    subjects: dict[str, list[str]] = defaultdict(list)
    for change in changes:
        release = f"{change.package} {change.release}"
        release += f" (or another release after {change.after})" if change.after else ""
        is_sure = change.basis == "measured"
        start = f"{release} {'changes' if is_sure else 'may change'}"
        if change.kind == "stops-working":
            start = f"crossing {release} {'breaks' if is_sure else 'may break'}"
        subjects[start].append(change.subject)
    return [f"{start} {_some_of(names, most_named)}" for start, names in subjects.items()]


def _some_of(names: Sequence[str], most: int | None) -> str:
    if most and len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
