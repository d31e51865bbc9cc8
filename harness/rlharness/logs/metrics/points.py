"""What the readers of all formats share: a logged value, and the step that it belongs to."""

import math
from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import NamedTuple, Protocol, cast

from rlharness.logs.numbers import read_number
from rlharness.model import names
from rlharness.model.stacks import LogKind
from rlharness.system.files import MIB

LARGEST_RECORD = 32 * MIB
# What writers call their count of steps. The first that a log has is its axis.
STEP_NAMES = (
    "time/total_timesteps",  # Stable-Baselines3
    "timesteps_total",  # RLlib
    "num_env_steps_sampled_lifetime",
    "_step",  # wandb
    *("global_step", "total_timesteps", "total_steps", "env_steps", "env_step"),
    *("timesteps", "timestep", "steps", "step", "frames", "frame"),
    *("actor_steps", "train_steps", "evaluator_steps", "learner_steps"),  # Acme
    *("training_iteration", "iteration", "update", "epoch", "episodes", "episode"),
)
_NO_VALUE = {"", "none", "null", "na", "n/a", "#n/a"}


class Unreadable(Exception):
    """A log is damaged, or a value in it is no number. The text does not name the file."""


class Point(NamedTuple):
    step: int | None
    value: float
    time: float | None = None  # by the writer's clock, in the formats that say


class Wanted(NamedTuple):
    name: str
    step: str | None = None  # the name of the axis, if it is not to be found out


class LogFile(NamedTuple):
    path: Path
    start: int = 0  # records that begin before this byte are passed over
    is_finished: bool = True  # its writer ended well, so a last line with no newline is whole


class Format(Protocol):
    def points(self, log: LogFile, wanted: Wanted) -> Iterator[Point]:
        """The values of one name, as they were written. A half-written last one is left out."""

    def names(self, log: LogFile) -> Iterator[str]:
        """The names under which it has numbers, perhaps many times each."""


def reader_of(kind: LogKind) -> Format:
    return cast(Format, import_module(f"{__package__}.{kind}"))


def step_name(present: list[str], wanted: Wanted) -> str | None:
    """Which of the names in a record counts its steps."""
    if wanted.step is None:
        spelt = {_letters(name): name for name in reversed(present)}
        return next(filter(None, (spelt.get(_letters(name)) for name in STEP_NAMES)), None)
    if found := names.find(wanted.step, present):
        return found
    raise Unreadable(f"it has no {wanted.step!r} to count steps by, only {listing(present)}")


def _letters(name: str) -> str:
    return name if name == "_step" else "".join(filter(str.isalnum, name.lower()))


def as_number(value: object) -> float | None:
    """None if nothing was logged here. Anything else that is not one number is refused."""
    if isinstance(value, list) and len(value) == 1:
        return as_number(value[0])
    if isinstance(value, int | float | str):
        try:
            return float(value)
        except (ValueError, OverflowError):
            if isinstance(value, str) and (number := read_number(value)) is not None:
                return number
    if str(value).strip().lower() in _NO_VALUE:
        return None
    raise Unreadable(f"{str(value)[:60]!r} is not one plain number such as 9.5")


def as_step(number: float | None) -> int | None:
    is_count = number is not None and math.isfinite(number) and abs(number) < 2**62
    return round(number or 0) if is_count else None


def flattened(record: Mapping[str, object], prefix: str = "") -> dict[str, object]:
    """Nested names are joined by `/`, as TensorBoard and RLlib's CSV join them."""
    flat: dict[str, object] = {}
    for name, value in record.items():
        if isinstance(value, dict):
            flat |= flattened(value, f"{prefix}{name}/")
        else:
            flat[prefix + name] = value
    return flat


class Picker:
    """Takes the wanted value and its step from one record of names and values after another."""

    def __init__(self, wanted: Wanted) -> None:
        self._wanted = wanted
        self._spellings = dict.fromkeys([wanted.name, wanted.name.replace(".", "/")])
        self._axis: str | None = None
        self._has_looked = False

    def point(self, record: Mapping[str, object], time: float | None = None) -> Point | None:
        name = next((name for name in self._spellings if name in record), None)
        if name is None or (value := as_number(record[name])) is None:
            return None
        if not self._has_looked:
            self._axis, self._has_looked = step_name(list(record), self._wanted), True
        return Point(as_step(as_number(record.get(self._axis or ""))), value, time)


def numeric_names(record: Mapping[str, object]) -> Iterator[str]:
    for name, value in record.items():
        try:
            if as_number(value) is not None:
                yield name
        except Unreadable:
            continue


def listing(present: list[str], most: int = 40) -> str:
    more = f", and {len(present) - most:,} more" if len(present) > most else ""
    return ", ".join(name[:80] for name in present[:most]) + more
