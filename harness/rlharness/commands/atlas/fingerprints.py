"""Extending the fingerprints: first every change is pinned to its release, then the rest is run."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from random import Random
from typing import NamedTuple

from msgspec import Struct

from rlharness.commands.atlas.fingerprint_runs import Runner
from rlharness.commands.atlas.fingerprint_steps import measure_release, next_release
from rlharness.commands.atlas.measure import Survey, surveying
from rlharness.knowledge.atlas.store import Atlas
from rlharness.knowledge.fingerprints.readings import compare
from rlharness.knowledge.fingerprints.records import Step
from rlharness.knowledge.fingerprints.store import FingerprintStore
from rlharness.model import names
from rlharness.model.errors import BadInput
from rlharness.model.targets import Placement
from rlharness.search.engine import BudgetSpent, Engine
from rlharness.search.journal import Journal
from rlharness.system.files import MIB, digest_of, read_bytes, replace_file
from rlharness.system.host import describe_hardware


class Request(NamedTuple):
    wanted: Sequence[str]  # packages or fingerprints; by default all
    shard: slice
    seconds: float
    audit: int | None
    where: Placement


class Progress(Struct, kw_only=True):
    """The counts of one fingerprint's releases."""

    name: str
    package: str
    measured: int
    failed: int  # the script could not be run in them
    left: int | None  # None if the budget ended before the index was asked
    with_changes: list[str]


class Outcome(Struct, kw_only=True):
    fingerprints: list[Progress] = []
    releases: int = 0  # this and the rest are about this call alone
    audited: int = 0
    false_changes: list[str] = []

    def text(self) -> str:
        lines = [
            f"{x.name}: {x.measured} releases of {x.package} measured, {x.failed} could not be run"
            + (f", {x.left} left" if x.left else "")
            + (f". Changes in {', '.join(x.with_changes)}." if x.with_changes else ".")
            for x in self.fingerprints
        ]
        if self.audited:
            lines += [f"{self.audited} reruns gave {len(self.false_changes)} false changes."]
        return "\n".join([*lines, *self.false_changes])


def measure_fingerprints(atlas: Atlas, request: Request, report: Callable[[str], None]) -> Outcome:
    store, outcome = FingerprintStore(atlas.folder.parent), Outcome()
    chosen = _select(store, request.wanted)[request.shard]
    runners: dict[str, Runner] = {}
    with surveying(atlas, request.seconds, lambda _: None, request.where) as survey:

        def runner(name: str) -> Runner:
            survey.engine.budget.spend(0)
            if name not in runners:
                runners[name] = open_runner(store, name, survey)
            return runners[name]

        def advance(name: str, *, only_edges: bool) -> bool:
            steps = store.steps(name)
            if release := next_release(runner(name).releases, steps, only_edges=only_edges):
                store.add(name, new := measure_release(runner(name), steps, release))
                outcome.releases += 1
                report(_line(name, new[0]))
            return release is not None

        with suppress(BudgetSpent):
            if request.audit:
                _audit(store, {name: runner(name) for name in chosen}, request.audit, outcome)
            unfinished = [] if request.audit else chosen
            for name in unfinished:
                while advance(name, only_edges=True):
                    pass
            while unfinished:
                unfinished = [name for name in unfinished if advance(name, only_edges=False)]
        outcome.fingerprints = [_progress(store, name, runners.get(name)) for name in chosen]
    return outcome


def _select(store: FingerprintStore, wanted: Sequence[str]) -> list[str]:
    known = sorted({*store.entries, *(entry.package for entry in store.entries.values())})
    asked = (names.choose(word, known, "package or fingerprint") for word in wanted)
    chosen = [name for word in asked for name in store.of_package(word) or [word]]
    return list(dict.fromkeys(chosen)) or list(store.entries)


def open_runner(store: FingerprintStore, name: str, survey: Survey) -> Runner:
    """Each has a folder and a journal, which lasts, so that a release need not be run again."""
    work, files = survey.engine.work / "fingerprints" / name, store.files(name)
    if (digest := store.digest(name)) is None:
        missing = next(path for path in files.values() if not path.is_file())
        raise BadInput(f"The fingerprint {name} needs {missing}, which is not a file.")
    for file, source in files.items():
        replace_file(work / "script" / file, read_bytes(source, MIB))
    # Numbers from another processor may round differently, so they are never compared with ours.
    journal = Journal(work / f"journal-{digest_of(describe_hardware(None).cpu)}.jsonl")
    engine = Engine(work, work / "script", survey.engine.executor, journal, survey.engine.budget)
    entry, eras = store.entries[name], store.eras(name)
    return Runner(entry, eras, digest, engine, survey.registry, survey.atlas.wheels_only)


def _audit(
    store: FingerprintStore, runners: dict[str, Runner], count: int, outcome: Outcome
) -> None:
    """Run measured releases again. Any difference from their own first run is a false change."""
    measured = [
        (name, release)
        for name, runner in runners.items()
        for release in runner.releases
        if any(x.version == str(release.version) and not x.error for x in store.steps(name))
    ]
    random = Random()
    for name, release in random.sample(measured, min(count, len(measured))):
        if (first := runners[name].run(release)).error:
            continue
        again = runners[name].again(first, random.randrange(2, 2**32)).reading.values
        outcome.audited += 1
        outcome.false_changes += [
            f"{name} {release.version}: {subject}"
            for subject, values in first.reading.values.items()
            if subject not in again or not isinstance(compare(values, again[subject]), float)
        ]


def _progress(store: FingerprintStore, name: str, runner: Runner | None) -> Progress:
    steps = store.steps(name)
    tried, failed = {step.version for step in steps}, sum(bool(step.error) for step in steps)
    return Progress(
        name=name,
        package=store.entries[name].package,
        measured=len(steps) - failed,
        failed=failed,
        left=sum(str(x.version) not in tried for x in runner.releases) if runner else None,
        with_changes=[step.version for step in steps if step.changed or step.stopped],
    )


def _line(name: str, step: Step) -> str:
    kinds = {"changed": [*step.changed], "stopped": [*step.stopped], "unsettled": step.unsettled}
    found = [f"{kind} {', '.join(subjects)}" for kind, subjects in kinds.items() if subjects]
    found += [f"{len(step.same) + len(step.rounding)} as in {step.previous}"] * bool(step.previous)
    return f"{name} {step.version}: {step.error or '; '.join(found) or 'recorded'}"
