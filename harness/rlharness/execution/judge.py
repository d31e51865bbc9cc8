"""From evidence to a verdict. Nothing here reads a file, a clock or the machine."""

import math
import re
import signal
from typing import NamedTuple

from rlharness.execution.job import Evidence, Fault
from rlharness.execution.training import Training
from rlharness.logs.numbers import read_number
from rlharness.logs.signatures import shows_in
from rlharness.logs.tracebacks import Failure, root_cause
from rlharness.model.errors import BuildFailed, CannotRun, NotInStack
from rlharness.model.results import NO_NUMBER, Outcome, ProofKind
from rlharness.model.rules import Rule
from rlharness.model.stacks import Metric, Smoke
from rlharness.model.targets import Device
from rlharness.registries.faults import DISK_FULL, disk_full

# The largest relative error against the CPU. Full float32 differs by about 1e-7; a wrong
# kernel differs by far more than the rounding of a long sum.
TOLERANCE = 1e-3

_OUT_OF_MEMORY = re.compile(r"MemoryError|RESOURCE_EXHAUSTED|ResourceExhausted|OUT_OF_MEMORY")
_IN_AN_IMPORT = re.compile(r"^\s+(import [\w.]+|from [\w.]+ import )", re.MULTILINE)
_JAX_FELL_BACK = re.compile(
    r"^.*(falling back to cpu|Unable to initialize backend 'cuda').*", re.IGNORECASE | re.MULTILINE
)
_TENSORFLOW_FELL_BACK = re.compile(r"^.*Skipping registering GPU devices.*", re.MULTILINE)
# What Python and shells print, with no traceback, when the thing to run is not there.
_NOT_FOUND = re.compile(
    r"^\S+(?<!Error): ((can't open file|No module named) .*|.*: (command )?not found)\s*\Z",
    re.MULTILINE,
)


class Verdict(NamedTuple):
    outcome: Outcome
    fault: Fault | None = None
    cause: Failure | None = None  # the exception that it died of
    proof: ProofKind | None = None
    obstacle: CannotRun | None = None  # why it is `not-run`


def judge(evidence: Evidence, smoke: Smoke, expected: Rule | None = None) -> Verdict:
    """The verdict on a run of `smoke`. `expected` is the rule by which it should fail, if any."""
    cause = root_cause(evidence.log) if evidence.exit_code != 0 and not evidence.error else None
    fault = _find_fault(evidence, smoke, cause)
    if obstacle := _obstacle(evidence, fault, cause):
        return Verdict("not-run", Fault(obstacle.reason, str(obstacle)), obstacle=obstacle)
    if fault is None:
        return Verdict("fixed" if expected else "pass", proof=_proof(smoke, evidence.training))
    is_expected = expected and fails_by_rule(expected, fault, evidence.log, cause)
    return Verdict("known-bad" if is_expected else "fail", fault, cause)


def fails_by_rule(rule: Rule, fault: Fault, log: str, cause: Failure | None) -> bool:
    """Whether the signature is what a run died of, and not something that it printed on the way."""
    died_of = cause.traceback if cause and fault.reason in ("import", "crash") else log
    return fault.reason not in ("wrong-device", "out-of-memory") and shows_in(rule, died_of)


def _obstacle(evidence: Evidence, fault: Fault | None, cause: Failure | None) -> CannotRun | None:
    error = disk_full() if cause and DISK_FULL.search(cause.line) else evidence.error
    if error and not isinstance(error, BuildFailed | NotInStack):
        return error if isinstance(error, CannotRun) else CannotRun("bad-input", str(error))
    if evidence.ran_out_of_memory and fault and fault.reason in ("crash", "hang"):
        return CannotRun(
            "not-enough-memory",
            f"the system killed a process when its {evidence.hardware.memory_gib:g} GiB of memory "
            "ran out: ask for more memory, or run fewer cells at once with --jobs",
        )
    if fault is None and evidence.gpu_use == "unknown" and not evidence.training.devices:
        return CannotRun(
            "gpu-unconfirmed",
            "it ended well, but the driver listed none of its processes, so it may have run on the "
            "CPU. If this is a container, start it with --pid=host",
        )
    return None


def _find_fault(evidence: Evidence, smoke: Smoke, cause: Failure | None) -> Fault | None:
    """The first reason why this run is no pass, if there is one."""
    training, device = evidence.training, evidence.target.device
    if error := evidence.error:
        return Fault("crash" if isinstance(error, NotInStack) else "build", str(error))
    if evidence.stopped_for:
        return evidence.stopped_for
    if elsewhere := training.devices - {device}:
        where = ", ".join(sorted(elsewhere))
        return Fault("wrong-device", f"the parameters lived on {where}, not on {device}")
    if training.not_finite:
        return Fault("not-finite", training.not_finite)
    if evidence.exit_code != 0 and not evidence.reached_run_for:
        return _unclean_end(evidence.exit_code, cause, evidence.log)
    if training.garbled:
        return Fault("crash", training.garbled)
    if smoke.module:
        return _updates_fault(training, device) or _learning_fault(training)
    metric_fault = _metric_fault(smoke.metric, training) if smoke.metric else None
    return _gpu_fault(evidence) or _progress_fault(smoke, evidence) or metric_fault


def _gpu_fault(evidence: Evidence) -> Fault | None:
    """What a framework prints counts only where the driver has not listed the run's processes."""
    if evidence.gpu_use in (None, "listed"):
        return None
    line = _JAX_FELL_BACK.search(evidence.log)
    if not {"jax", "torch"} & evidence.packages.keys():  # beside these, it often only loads data
        line = line or _TENSORFLOW_FELL_BACK.search(evidence.log)
    if line:
        return Fault("wrong-device", line[0].strip())
    if evidence.gpu_use == "idle":
        return Fault("wrong-device", "it opened the GPU, but JAX or PyTorch put nothing on it")
    if evidence.gpu_use == "never":
        return Fault("wrong-device", "it did not use the GPU: no process loaded the CUDA driver")
    return None


def _progress_fault(smoke: Smoke, evidence: Evidence) -> Fault | None:
    """A command that is stopped must still have been at work in the last third of its time."""
    highest, rose_at = evidence.training.highest_count, evidence.training.count_rose_at
    if smoke.progress is None:
        return None
    if highest is None and isinstance(smoke.progress, str):
        return Fault("no-updates", f"it printed no number that matches {smoke.progress!r}")
    if highest is None:
        unflushed = "its log had no count while it ran: have it flush the file after each line"
        return Fault("no-updates", evidence.training.why_no_count or unflushed)
    if rose_at is None:
        return Fault("no-updates", f"its progress never rose from {highest:g}")
    if evidence.reached_run_for and rose_at < (smoke.run_for or 0) * 2 / 3:
        return Fault("no-updates", f"its progress stopped rising at {highest:g}")
    return None


def _unclean_end(exit_code: int | None, cause: Failure | None, log: str) -> Fault:
    if exit_code is None:
        return Fault("crash", "its supervisor was ended from outside")
    if exit_code == -signal.SIGKILL and cause is None:
        return Fault("crash", "it was killed by SIGKILL, as when the system runs out of memory")
    if not_found := _NOT_FOUND.search(log[-2000:]):
        return Fault("crash", not_found[1].strip())
    if cause is None:
        name = signal.strsignal(-exit_code) if exit_code < 0 else None
        return Fault("crash", f"it died: {name}" if name else f"it exited with code {exit_code}")
    if _OUT_OF_MEMORY.search(cause.line):
        return Fault("out-of-memory", cause.line)
    if cause.type in ("ImportError", "ModuleNotFoundError") or _IN_AN_IMPORT.search(
        cause.traceback
    ):
        return Fault("import", cause.line)
    return Fault("crash", cause.line)


def _updates_fault(training: Training, device: Device) -> Fault | None:
    if training.updates == 0:
        return Fault("no-updates", "it ended cleanly, but the learner made no update")
    if len(training.digests) < 2:
        return Fault(NO_NUMBER, "it did not report its parameters both before and after")
    if device == "cpu":
        return None
    if (agreement := training.agreement) is None:
        return Fault("wrong-device", "it did not compare a loss and gradient with the CPU's")
    for name, error in (("loss", agreement.loss_error), ("gradient", agreement.gradient_error)):
        if not error <= TOLERANCE:
            detail = f"the {name} differs from the CPU's by {error:.1e}, over {TOLERANCE:.0e}"
            return Fault("wrong-device", detail)
    return None


def _learning_fault(training: Training) -> Fault | None:
    problems, reason = [], "no-learning"
    if (threshold := training.threshold) is not None:
        returns = training.returns
        if not returns or returns[0][0] > 0 or returns[-1][0] == 0:
            problems.append("it was not evaluated both untrained and trained")
            reason = NO_NUMBER
        elif returns[0][1] >= threshold:
            problems.append(f"untrained, it already scored {returns[0][1]:.4g} of {threshold:g}")
        elif returns[-1][1] <= threshold:
            problems.append(f"the return {returns[-1][1]:.4g} did not beat {threshold:g}")
    if training.digests[0] == training.digests[-1]:
        problems.append("the parameters did not change")
        reason = "no-learning"
    return Fault(reason, ", and ".join(problems)) if problems else None


def _metric_fault(metric: Metric, training: Training) -> Fault | None:
    if (text := training.last_metric) is None:
        unprinted = f"it printed no number that matches {metric.pattern!r}"
        return Fault(NO_NUMBER, training.why_no_metric or unprinted)
    if (value := read_number(text)) is None:
        return Fault(
            NO_NUMBER,
            f"{'the last' if metric.last == 1 else 'a'} metric that it printed, {text!r}, is not "
            "one plain number such as 9.5: change what it prints, or the metric's pattern",
        )
    if not math.isfinite(value):
        return Fault("not-finite", f"the metric is {value}")
    return bound_fault(metric, value)


def bound_fault(metric: Metric, value: float) -> Fault | None:
    if metric.at_least is not None and value < metric.at_least:
        return Fault("no-learning", f"the metric ended at {value:g}, under {metric.at_least:g}")
    if metric.at_most is not None and value > metric.at_most:
        return Fault("no-learning", f"the metric ended at {value:g}, over {metric.at_most:g}")
    if not metric.is_as_expected(value):
        detail = f"the metric ended at {value:g}, outside {metric.expected_range}"
        return Fault("not-reproduced", detail)
    return None


def _proof(smoke: Smoke, training: Training) -> ProofKind:
    if smoke.module:
        return "updates" if training.threshold is None else "learned"
    if smoke.metric:
        return "metric"
    if smoke.progress:
        return "updates"
    return "ran" if smoke.run_for else "exit-code"
