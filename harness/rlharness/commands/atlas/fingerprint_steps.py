"""Which release to fingerprint next, and what may be said of it beside the one before."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from functools import cache
from itertools import groupby

from packaging.version import Version

from rlharness.commands.atlas.fingerprint_runs import Run, Runner
from rlharness.knowledge.fingerprints.readings import Reading, behaviour, compare
from rlharness.knowledge.fingerprints.records import Difference, Step
from rlharness.packages.releases import Release

_LONGEST_ERROR = 200


def next_release(
    releases: Sequence[Release], steps: Sequence[Step], *, only_edges: bool
) -> Release | None:
    """The two ends, then halves of each stretch that hides a change, then of the longest left."""
    tried = {Version(step.version) for step in steps}
    groups = groupby(releases, lambda release: release.version in tried)
    stretches = [list(group) for is_tried, group in groups if not is_tried]
    for stretch in stretches:
        if stretch[0] == releases[0]:
            return stretch[0]
        if stretch[-1] == releases[-1]:
            return stretch[-1]
    for stretch in stretches:
        after = _first_after(steps, stretch[-1].version)
        if not after or not after.previous or after.unsettled:
            return stretch[len(stretch) // 2]
    longest = max(reversed(stretches), key=len, default=None)
    return None if only_edges or not longest else longest[len(longest) // 2]


def measure_release(runner: Runner, steps: Sequence[Step], release: Release) -> list[Step]:
    """Its step, and that of the next release, which now has another one before it."""
    new = [_step(runner, steps, release)]
    after = _first_after(steps, release.version)
    if after and (following := _release(runner, after.version)):
        new.append(
            _step(runner, sorted([*steps, *new], key=lambda x: Version(x.version)), following)
        )
    return new


def _first_after(steps: Sequence[Step], version: Version) -> Step | None:
    return next((x for x in steps if Version(x.version) > version and not x.error), None)


def _release(runner: Runner, version: str | None) -> Release | None:
    return next((x for x in runner.releases if version and x.version == Version(version)), None)


def _step(runner: Runner, steps: Sequence[Step], release: Release) -> Step:
    run = runner.run(release)
    step = Step(
        version=str(release.version), python=run.python, date=date.today(), script=runner.digest
    )
    if run.error:
        step.error = _one_line(run.error)
        return step
    step.company, step.switches = run.company, _switches(run.reading)
    earlier = [x for x in steps if Version(x.version) < release.version]
    candidates = (_release(runner, x.version) for x in reversed(earlier) if not x.error)
    old = next((x for x in map(runner.run, filter(None, candidates)) if not x.error), None)
    if old is None:
        step.started = list(run.reading.values)
        return step
    tried = {Version(x.version) for x in earlier}
    between = (x for x in runner.releases if old.release < x < release)
    step.previous, step.skipped = (
        str(old.release.version),
        sum(x.version not in tried for x in between),
    )
    _judge(runner, step, old, run, list(old.reading.values))
    started = [subject for subject in run.reading.values if subject not in old.reading.values]
    (step.unsettled if step.skipped else step.started).extend(started)
    for subject in step.started:
        stop = next((x for x in reversed(earlier) if subject in x.stopped), None)
        last = _release(runner, stop.previous) if stop else None
        if last and subject in (before := runner.run(last)).reading.values:
            step.since[subject] = str(last.version)
            _judge(runner, step, before, run, [subject])
    return step


def _judge(runner: Runner, step: Step, old: Run, new: Run, subjects: Sequence[str]) -> None:
    """A release is blamed only beside its neighbour, in one company, and after second runs."""
    differs = any(isinstance(_outcome(old, new, x), Difference | str) for x in subjects)
    if differs and not step.skipped:
        old, new = _in_one_company(runner, old, new, subjects)
    second_runs = cache(lambda: (runner.again(old), runner.again(new)))
    for subject in subjects:
        found = _outcome(old, new, subject)
        if found == 0:
            step.same.append(subject)
        elif isinstance(found, float):
            step.rounding[subject] = found
        elif step.skipped or (found and not _is_repeated(subject, (old, new), second_runs())):
            step.unsettled.append(subject)
        elif isinstance(found, str):
            step.stopped[subject] = _one_line(found)
        elif found:
            step.changed[subject] = found
    if any(subject in step.changed or subject in step.stopped for subject in subjects):
        step.alongside |= runner.moved(old, new)


def _in_one_company(runner: Runner, old: Run, new: Run, subjects: Sequence[str]) -> tuple[Run, Run]:
    """Each is tried in the other's company. The pair between which least has moved is given."""
    moved, pairs = runner.moved(old, new), [(old, new)]
    if not moved or moved.keys() & runner.entry.in_step:
        return old, new
    control = runner.run(old.release, beside=new)
    if shared := control.reading.errors.keys() & new.reading.errors.keys() & set(subjects):
        # The company breaks these in the old release too, so nothing is learned of them.
        errors = {x: error for x, error in new.reading.errors.items() if x not in shared}
        new = replace(new, reading=replace(new.reading, errors=errors))
        pairs = [(old, new)]
    if control.reading.values.keys() >= set(subjects) - shared:
        pairs.append((control, new))
    if runner.moved(*pairs[-1]):
        control = runner.run(new.release, beside=old)
        ran = new.reading.values.keys() & subjects
        if not control.error and control.reading.values.keys() >= ran:
            pairs.append((old, control))
    return min(pairs, key=lambda pair: len(runner.moved(*pair)))


def _outcome(old: Run, new: Run, subject: str) -> Difference | float | str | None:
    """The difference or the rounding, else the new run's error. None if it has neither."""
    before, after = old.reading.values.get(subject, {}), new.reading.values.get(subject, {})
    if before.keys() & after.keys():
        return compare(before, after)
    return new.reading.errors.get(subject)


def _is_repeated(subject: str, first: Sequence[Run], second: Sequence[Run]) -> bool:
    return all(
        subject in again.reading.errors
        if subject in run.reading.errors
        else isinstance(_outcome(run, again, subject), float)
        for run, again in zip(first, second, strict=True)
    )


def _switches(reading: Reading) -> dict[str, dict[str, str]]:
    """Those that have an effect."""
    found: dict[str, dict[str, str]] = {}
    for switch, by_subject in reading.switched.items():
        for subject, values in by_subject.items():
            if (digest := behaviour(values)) != behaviour(reading.values.get(subject, values)):
                found.setdefault(switch, {})[subject] = digest
    return found


def _one_line(error: str) -> str:
    return " ".join(error.split())[:_LONGEST_ERROR]
