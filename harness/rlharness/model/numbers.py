"""When numbers are the same but for rounding, and so which runs are copies of one another."""

import hashlib
import math
from collections import Counter
from collections.abc import Collection, Sequence
from typing import TypeVar

from rlharness.model.results import CellResult, SeedRun, SeedTable

# float32 keeps seven digits, and sums in another order lose two or three of them.
ROUNDING = 1e-4
_NEAR_ZERO = 1e-7
DETERMINISTIC_XLA = "--xla_gpu_deterministic_ops=true"


def is_close(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=ROUNDING, abs_tol=_NEAR_ZERO)


def depends_on_timing(run: CellResult) -> bool:
    """Whether it used what is known to give other numbers each time: a GPU, Reverb or Ray."""
    settings = run.numerics.settings if run.numerics else {}
    is_free_gpu = run.device == "cuda" and DETERMINISTIC_XLA not in settings.get("XLA_FLAGS", "")
    return is_free_gpu or "asynchronous" in settings


def start_of(run: CellResult) -> list[float]:
    """The first return and the first loss: later ones have had their rounding amplified."""
    losses = [] if run.curve and depends_on_timing(run) else run.first_losses[:1]
    return [*(value for _, value in run.curve[:1]), *losses]


def same_start(a: CellResult, b: CellResult) -> bool:
    """Results of earlier releases have no losses, and are judged by their first return."""
    pairs = list(zip(start_of(a), start_of(b), strict=False))
    return bool(pairs) and all(is_close(*pair) for pair in pairs)


_Run = TypeVar("_Run", CellResult, SeedRun)
REMEDY = (
    "Give the command its seed, as {seed} or from RLHARNESS_SEED. If it is seeded, and every seed "
    "reaches the task's limit, give the smoke that number as `best`, or print the metric before "
    "training too."
)
_DIGITS = 5  # beyond these, even one seed's runs differ by the order of their sums


def _digits(value: float) -> int:
    return len(f"{abs(value):.{_DIGITS - 1}e}".partition("e")[0].replace(".", "").rstrip("0"))


def _is_round(value: float) -> bool:
    """Tasks end at such numbers: 200, 500, 21, 1, 0, -200."""
    return value % 1 == 0 and _digits(value) <= 2


def stays_at_limits(run: CellResult, limits: Collection[float] = ()) -> bool:
    """Whether it reported only numbers that a quite different training would report too."""
    if not run.curve or run.first_losses:
        return False
    return all(_is_round(x) or x == run.best or x in limits for _, x in run.curve)


def reads_seed(run: CellResult) -> bool | None:
    return run.numerics.reads_seed if run.numerics else None


def digest_of_numbers(
    run: CellResult, *, is_seeded: bool = False, limits: Collection[float] = ()
) -> str | None:
    """What its copies have in common. None if an equal run need not be a copy.

    `is_seeded` and `limits` are what other runs have shown of the command and of the task.
    """
    reads = is_seeded or reads_seed(run)
    if not (run.curve or run.first_losses):
        may_tie = reads is not False or run.reason is not None  # it may have died before it asked
    elif reads is None and run.curve:
        may_tie = stays_at_limits(run, limits) and (
            run.curve[-1][1] == run.best or run.curve[-1][1] != run.curve[0][1]
        )
    else:
        may_tie = bool(reads) and stays_at_limits(run, limits)
    if may_tie:
        return None
    values = [f"{x:.{_DIGITS}g}" for x in (*(x for _, x in run.curve), *run.first_losses)]
    numbers = run.reason, values, run.first_updates, run.last_parameters
    return hashlib.sha256(repr(numbers).encode()).hexdigest()[:12]


def distinct(
    runs: Sequence[CellResult], *, is_seeded: bool = False, limits: Collection[float] = ()
) -> list[CellResult]:
    """The runs of one cell, on different seeds, less those that repeat an earlier one."""
    digests = [digest_of_numbers(run, is_seeded=is_seeded, limits=limits) for run in runs]
    return _without_copies(runs, digests)


def distinct_seeds(table: SeedTable) -> list[SeedRun]:
    """A table of an earlier release has no digests, and is judged by its first and last returns."""
    known = [table.digests[run.seed] for run in table.seeds if run.seed in table.digests]
    if len(known) == len(table.seeds):
        return _without_copies(table.seeds, known)
    if None in known or len(set(known)) > 1:
        return table.seeds
    return _without_copies(table.seeds, list(map(_digest_of_ends, table.seeds)))


def _digest_of_ends(run: SeedRun) -> str | None:
    before, after = run.return_before, run.return_after
    if before is None or after is None:
        return None
    may_tie = before != after and _is_round(before) and _is_round(after)
    return None if may_tie else f"{run.reason} {before:.{_DIGITS}g} {after:.{_DIGITS}g}"


def _without_copies(runs: Sequence[_Run], digests: Sequence[str | None]) -> list[_Run]:
    """A command may also use only a part of its seed. Then a few precise scores keep recurring."""
    counts = Counter(digests)
    is_precise = any(_digits(run.return_after or 0) == _DIGITS for run in runs)
    if None in counts or (len(counts) > 1 and not (is_precise and 2 * len(counts) <= len(runs))):
        return list(runs)
    # Seeds that have collapsed may tie at the floor, but then each of the others is different.
    if 2 * sum(count == 1 for count in counts.values()) > len(counts) > 1:
        return list(runs)
    return [runs[digests.index(digest)] for digest in counts]


def describe_copies(seeds: int, different: int, *, has_numbers: bool = True) -> str:
    if not has_numbers:
        return f"it never asked for its seed, and has no metric to tell its {seeds:,} runs apart"
    if different == 1:
        return f"all {seeds:,} seeds gave the same numbers, so they count as one run"
    return f"the {seeds:,} seeds gave only {different:,} different runs"
