"""Running a job: its evidence, its verdict, and the result that is stored and published."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path, PurePath

import msgspec
from msgspec import UNSET
from msgspec.structs import asdict, replace

from rlharness.execution.job import Evidence, Executor, Job
from rlharness.execution.judge import Verdict, judge
from rlharness.execution.training import Training
from rlharness.logs.numbers import read_number
from rlharness.model.errors import CannotRun
from rlharness.model.progress import Progress, silent
from rlharness.model.results import AppliedPatch, CellResult, MetricBounds, Numerics
from rlharness.model.rules import Rule
from rlharness.model.stacks import SEED, Smoke
from rlharness.system.files import digest_of

MOST_CURVE_POINTS = 200


@dataclass
class Ran:
    smoke: Smoke
    evidence: Evidence
    expected: Rule | None = None  # the rule by which it should fail

    @cached_property
    def verdict(self) -> Verdict:
        return judge(self.evidence, self.smoke, self.expected)

    def require_verdict(self) -> None:
        """Raise CannotRun if the machine kept the job from showing anything about its stack."""
        if obstacle := self.verdict.obstacle:
            raise CannotRun(obstacle.reason, self.evidence.scrub(str(obstacle)))


def run_job(
    job: Job,
    executor: Executor,
    log: Path,
    progress: Progress = silent,
    expected: Rule | None = None,
) -> Ran:
    """No failure is raised: it is in the verdict."""
    return Ran(job.smoke, executor.run(job, log, progress), expected)


def complete_result(planned: CellResult, ran: Ran) -> CellResult:
    """Fill in a copy of `planned`, which says which run this is. Its texts are scrubbed."""
    smoke, evidence, verdict = ran.smoke, ran.evidence, ran.verdict
    training, lock, fault, spent = evidence.training, evidence.lock, verdict.fault, evidence.seconds
    scrub = evidence.scrub
    result = replace(
        planned,
        outcome=verdict.outcome,
        reason=fault.reason if fault else None,
        detail=scrub(fault.detail)[:2000] if fault else None,
        traceback=scrub(verdict.cause.traceback)[-20_000:] if verdict.cause else None,
        rule=planned.expect if verdict.outcome == "known-bad" else None,
        proof=verdict.proof,
        updates=training.updates,
        threshold=training.threshold,
        seconds=replace(spent, total=round(spent.build + spent.startup + spent.train, 2)),
        lock_sha256=lock.sha256 if lock else None,
        patches=[
            AppliedPatch(file=p.file, reason=p.reason, old=scrub(p.old), new=scrub(p.new))
            for p in (lock.patches if lock else [])
        ],
        isolated=evidence.isolated,
        python=evidence.python,
        packages=evidence.packages,
        hardware=evidence.hardware,
        numerics=evidence.numerics and _with_seed_use(evidence.numerics, smoke),
        first_losses=training.losses,
        finished=datetime.now(UTC).replace(microsecond=0),
    )
    if "cuda" in training.devices:
        result.device_check = "parameters"
    elif evidence.gpu_use:
        result.device_check = "processes" if evidence.gpu_use == "listed" else "none"
    if metric := smoke.metric:
        bounds = (metric.expected, metric.at_least, metric.at_most)
        result.threshold = next((bound for bound in bounds if bound is not None), None)
        result.metric = msgspec.convert(asdict(metric), MetricBounds)
        result.metric.last = metric.last if metric.last > 1 else UNSET
        result.metric.axis = "step" if training.has_steps else UNSET
    if training.digests and training.losses:
        start = training.digests[0], training.returns[:1], training.losses
        result.first_updates, result.last_parameters = digest_of(start), training.digests[-1]
    if returns := training.returns:
        result.return_before, result.return_after = returns[0][1], _score(smoke, training)
        stride = len(returns) // MOST_CURVE_POINTS + 1
        if training.digest_of_log:  # so that a longer run keeps some of a shorter one's points
            stride = 2 ** (stride - 1).bit_length()
        result.curve = [*returns[:-1:stride], returns[-1]]
        if len(result.curve) < len(returns):
            result.whole_curve = training.digest_of_log or digest_of(returns)
    return result


def _score(smoke: Smoke, training: Training) -> float | None:
    """A metric that ends as nan is stored as its last finite value."""
    last = training.returns[-1][1]
    if not smoke.metric:
        return last if len(training.returns) > 1 else None
    score = read_number(training.last_metric or "")
    return score if score is None or math.isfinite(score) else last


def _with_seed_use(numerics: Numerics, smoke: Smoke) -> Numerics:
    """Only Python is watched, so a shell may hand the seed on unseen."""
    is_named = SEED in smoke.placeholders or any("RLHARNESS_SEED" in x for x in smoke.command)
    if numerics.reads_seed or is_named:
        return replace(numerics, reads_seed=True)
    is_watched = bool(smoke.command) and PurePath(smoke.command[0]).name.startswith("python")
    return numerics if is_watched else replace(numerics, reads_seed=None)
