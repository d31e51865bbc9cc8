"""How one cell differs from its earlier self."""

import math
from collections.abc import Iterator
from statistics import median

from rlharness.model.changes import ChangesBetween, in_brief
from rlharness.model.results import (
    ENDED_BADLY,
    AppliedPatch,
    CellResult,
    MetricBounds,
    casts_doubt,
    has_not_learned,
)
from rlharness.reports.cells import WORKING, Cell, Status, cause, run_name, status_of
from rlharness.reports.changes.change import (
    BROKE,
    CONTROL_PASSES,
    FASTER,
    FIXED,
    NO_LONGER_RUN,
    NOW_RUN,
    OTHER_CONTROLS,
    OTHER_EXPECTATION,
    OTHER_FAILURE,
    OTHER_PATCHES,
    OTHER_SEEDS,
    OTHER_SETTINGS,
    OTHER_VERSIONS,
    SILENT,
    SLOWER,
    STRONGER,
    WEAKER,
    Change,
    News,
    moved_packages,
)
from rlharness.reports.changes.numbers import SeedTables, number_news
from rlharness.reports.numbers import told_apart
from rlharness.scores.curves import changed_settings

# Both must be passed, so that the noise of a short run or of a shared machine is not news.
SLOWER_RATIO = 1.25
SLOWER_SECONDS = 5.0

_PASSED = (*WORKING, Status.FIXED)
_PROOFS = ("ran", "exit-code", "updates", "metric", "learned")  # the weakest first
# These differ from night to night, and are named only beside numbers that moved.
_OF_THE_DAY = ("commit", "CPU", "CPU features", "threads")

_Pairs = list[tuple[CellResult, CellResult]]


def cell_changes(
    before: Cell, after: Cell, tables: SeedTables, changes_between: ChangesBetween
) -> list[Change]:
    old, new = before.deciding, after.deciding
    findings = old.findings + new.findings
    blamed = {package for finding in findings if finding.explains for package in finding.packages}
    moves = moved_packages(old, new, blamed)
    news = [*_seed_news(before, after, tables), *_control_news(before, after, tables)]
    if old.lock_sha256 and new.lock_sha256 and (patches := "; ".join(_other_patches(old, new))):
        news.append((OTHER_PATCHES, patches))
    if moves and not news:  # any other news names the packages too
        news.append((OTHER_VERSIONS, f"{after.status.label} in both runs"))
    if moves and (crossed := changes_between(old.packages, new.packages)):
        news.append((SILENT, "; ".join(in_brief(crossed, most_named=9))))
    if not news and (settings := "; ".join(_other_settings(old, new))):
        news.append((OTHER_SETTINGS, settings))
    return [
        Change(kind, after, after.name, what, moves, [after.subject])
        for kind, what in dict.fromkeys(news)
    ]


def _seed_news(before: Cell, after: Cell, tables: SeedTables) -> Iterator[News]:
    earlier, now = ({run.seed: run for run in cell.seeds} for cell in (before, after))
    pairs = [(earlier[seed], run) for seed, run in now.items() if seed in earlier]
    for old, new in pairs:
        if turn := _turn(old, new):
            yield turn[0], f"seed {new.seed}: " * (len(now) > 1) + turn[1]
        elif new.outcome != "not-run":
            yield from _named(new, number_news(old, new, tables))
    if earlier and now and not pairs:  # other seeds are all that there is to go by
        pairs = [(before.deciding, after.deciding)]
        yield from filter(None, [_turn(*pairs[0])])
    else:
        added = (run for seed, run in now.items() if seed not in earlier and run.outcome == "fail")
        yield from ((BROKE, f"the new seed {run.seed} fails: {cause(run)}") for run in added)
    for runs, others, verb in ((now, earlier, "added"), (earlier, now, "removed")):
        if only := [f"{x} ({status_of(run).label})" for x, run in runs.items() if x not in others]:
            yield OTHER_SEEDS, f"seeds {verb}: {', '.join(only)}"
    passed = [pair for pair in pairs if all(status_of(run) in _PASSED for run in pair)]
    yield from (news for pair in passed for news in _other_proof(*pair))
    yield from _other_speed(passed)


def _named(run: CellResult, news: Iterator[News]) -> Iterator[News]:
    return ((kind, f"{run_name(run)}: {what}") for kind, what in news)


def _turn(old: CellResult, new: CellResult) -> News | None:
    before, after = status_of(old), status_of(new)
    what = ": ".join(filter(None, (f"{before.label} → {after.label}", cause(new))))
    if old.outcome == new.outcome:
        return _other_failure(old, new) if new.outcome in ("fail", "known-bad") else None
    if Status.NOT_RUN in (before, after):
        return NO_LONGER_RUN if after is Status.NOT_RUN else NOW_RUN, what
    if after in _PASSED:
        return OTHER_EXPECTATION if before in _PASSED else FIXED, what
    return OTHER_EXPECTATION if before is Status.FAIL else BROKE, what


def _other_failure(old: CellResult, new: CellResult) -> News | None:
    """The detail of a run that merely did not learn holds its numbers, which are told apart."""
    if (old.reason, old.rule) == (new.reason, new.rule) and (
        old.detail == new.detail or new.reason in ENDED_BADLY
    ):
        return None
    causes = (": ".join(filter(None, (run.rule, cause(run)))) for run in (old, new))
    return OTHER_FAILURE, " → ".join(causes)


def _control_news(before: Cell, after: Cell, tables: SeedTables) -> Iterator[News]:
    earlier, now = ({run_name(run): run for run in cell.controls} for cell in (before, after))
    for name in earlier | now:
        old, new = earlier.get(name), now.get(name)
        was, state = _control_state(old), _control_state(new)
        if was != state:
            kind = CONTROL_PASSES if new and casts_doubt(new) else OTHER_CONTROLS
            yield kind, f"{name}: {was} → {state}"
        if old and new:
            yield from _named(new, number_news(old, new, tables))


def _control_state(run: CellResult | None) -> str:
    if run is None or run.outcome == "not-run":
        return "not run" if run else "absent"
    if casts_doubt(run):
        return "passed"
    return "did not learn" if has_not_learned(run) else f"showed nothing ({run.reason})"


def _other_proof(old: CellResult, new: CellResult) -> Iterator[News]:
    was, goal = old.threshold, new.threshold
    if old.proof and new.proof and old.proof != new.proof:
        is_weaker = _PROOFS.index(new.proof) < _PROOFS.index(old.proof)
        yield WEAKER if is_weaker else STRONGER, f"{old.proof} → {new.proof}"
    elif old.metric and new.metric:
        yield from _other_bounds(old.metric, new.metric)
    elif was is not None and goal is not None and goal != was:
        yield WEAKER if goal < was else STRONGER, f"threshold {' → '.join(told_apart(was, goal))}"
    if new.device_check == "none" != old.device_check:
        yield WEAKER, "its use of the GPU is no longer confirmed"
    elif old.device_check == "none" != new.device_check:
        yield STRONGER, "its use of the GPU is now confirmed"


def _other_bounds(old: MetricBounds, new: MetricBounds) -> Iterator[News]:
    """The proof is weaker if a number would pass now that would have failed before."""
    (low, high), (new_low, new_high) = _allowed(old), _allowed(new)
    if (low, high) != (new_low, new_high):
        kind = WEAKER if new_low < low or new_high > high else STRONGER
        yield kind, f"the metric's bounds, {low:g} to {high:g} → {new_low:g} to {new_high:g}"


def _allowed(metric: MetricBounds) -> tuple[float, float]:
    low = -math.inf if metric.at_least is None else metric.at_least
    high = math.inf if metric.at_most is None else metric.at_most
    if metric.expected is None:
        return low, high
    slack = metric.tolerance or 0
    return max(low, metric.expected - slack), min(high, metric.expected + slack)


def _other_settings(old: CellResult, new: CellResult) -> Iterator[str]:
    if old.lock_sha256 and new.lock_sha256 and old.lock_sha256 != new.lock_sha256:
        yield "its lock changed"
    yield from (str(x) for x in changed_settings(old, new) if x.name not in _OF_THE_DAY)


def _other_patches(old: CellResult, new: CellResult) -> Iterator[str]:
    for patches, others, verb in (
        (new.patches, old.patches, "added"),
        (old.patches, new.patches, "removed"),
    ):
        for patch in patches:
            if not any(_is_same_patch(patch, other) for other in others):
                yield f"patch of {patch.file} {verb} ({patch.reason})"


def _is_same_patch(a: AppliedPatch, b: AppliedPatch) -> bool:
    """Earlier releases did not record a patch's lines, so theirs go by the reason."""
    is_alike = (a.old, a.new) == (b.old, b.new) if a.old and b.old else a.reason == b.reason
    return a.file == b.file and is_alike


def _other_speed(pairs: _Pairs) -> Iterator[News]:
    if not pairs:
        return
    old, new = (median(map(_seconds, runs)) for runs in zip(*pairs, strict=True))
    short, long = sorted([old, new])
    if short and long >= short * SLOWER_RATIO and long >= short + SLOWER_SECONDS:
        elsewhere = ", on other hardware" * (pairs[0][0].hardware != pairs[0][1].hardware)
        what = f"{old:.1f} s → {new:.1f} s ({new / old:.1f}×){elsewhere}"
        yield SLOWER if new > old else FASTER, what


def _seconds(run: CellResult) -> float:
    """Without the build, which depends on the cache and the network."""
    time = run.seconds
    return max(time.startup + time.train, time.total - time.build)
