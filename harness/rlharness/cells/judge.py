"""From what was observed to a verdict."""

import math
import re
import signal
from collections.abc import Mapping
from typing import Literal

from rlharness.cells.evidence import Evidence
from rlharness.cells.metrics import read_number
from rlharness.cells.supervise import Fault, Observation
from rlharness.doctor.logs import Failure
from rlharness.doctor.rules import Rule
from rlharness.matrix.model import Device, Metric, Smoke
from rlharness.results import Outcome

# The largest relative error against the CPU. Full float32 differs by about 1e-7; a wrong
# kernel differs by far more than the rounding of a long sum.
TOLERANCE = 1e-3

_OUT_OF_MEMORY = re.compile(r"MemoryError|RESOURCE_EXHAUSTED|ResourceExhausted|OUT_OF_MEMORY")
_IN_AN_IMPORT = re.compile(r"^\s+(import [\w.]+|from [\w.]+ import )", re.MULTILINE)
_FELL_BACK = re.compile(
    r"^.*(falling back to cpu|Unable to initialize backend 'cuda').*", re.IGNORECASE | re.MULTILINE
)
_TENSORFLOW_FELL_BACK = re.compile(r"^.*Skipping registering GPU devices.*", re.MULTILINE)
# What Python and shells print, with no traceback, when the thing to run is not there.
_NOT_FOUND = re.compile(
    r"^\S+(?<!Error): ((can't open file|No module named) .*|.*: (command )?not found)\s*\Z",
    re.MULTILINE,
)


def find_fault(
    smoke: Smoke,
    device: Device,
    seen: Observation,
    cause: Failure | None,
    packages: Mapping[str, str],
) -> Fault | None:
    """The first reason why this run is no pass, if there is one."""
    evidence = seen.evidence
    if seen.stopped_for:
        return seen.stopped_for
    if elsewhere := evidence.devices - {device}:
        where = ", ".join(sorted(elsewhere))
        return Fault("wrong-device", f"the parameters lived on {where}, not on {device}")
    if evidence.not_finite:
        return Fault("not-finite", evidence.not_finite)
    if seen.exit_code != 0 and not seen.outlasted:
        return _unclean_end(seen.exit_code, cause, seen.log)
    if evidence.garbled:
        return Fault("crash", evidence.garbled)
    if smoke.module:
        return _updates_fault(evidence, device) or _learning_fault(evidence)
    metric_fault = _metric_fault(smoke.metric, evidence) if smoke.metric else None
    return _gpu_fault(seen, packages) or _progress_fault(smoke, seen) or metric_fault


def _gpu_fault(seen: Observation, packages: Mapping[str, str]) -> Fault | None:
    """What a framework prints counts only where the driver gives no evidence either way."""
    if seen.gpu_use in (None, "listed"):
        return None
    line = _FELL_BACK.search(seen.log)
    if not {"jax", "torch"} & packages.keys():  # beside these, TensorFlow often only loads data
        line = line or _TENSORFLOW_FELL_BACK.search(seen.log)
    if line:
        return Fault("wrong-device", line[0].strip())
    if seen.gpu_use == "never":
        return Fault("wrong-device", "it did not use the GPU: no process loaded the CUDA driver")
    return None


def device_check(seen: Observation) -> Literal["parameters", "processes", "none"] | None:
    """How the use of a GPU was shown."""
    if seen.gpu_use is None:
        return None
    if "cuda" in seen.evidence.devices:
        return "parameters"
    return "processes" if seen.gpu_use == "listed" else "none"


def _progress_fault(smoke: Smoke, seen: Observation) -> Fault | None:
    """A command that is stopped must still have been at work in the last third of its time."""
    if (counter := seen.counter) is None:
        return None
    if counter.highest is None:
        return Fault("no-updates", f"it printed no number that matches {smoke.progress!r}")
    if counter.rose_after is None:
        return Fault("no-updates", f"its progress never rose from {counter.highest:g}")
    if seen.outlasted and counter.rose_after < (smoke.run_for or 0) * 2 / 3:
        return Fault("no-updates", f"its progress stopped rising at {counter.highest:g}")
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


def _updates_fault(evidence: Evidence, device: Device) -> Fault | None:
    if evidence.updates == 0:
        return Fault("no-updates", "it ended cleanly, but the learner made no update")
    if len(evidence.digests) < 2:
        return Fault("no-learning", "it did not report its parameters both before and after")
    if device == "cpu":
        return None
    if (agreement := evidence.agreement) is None:
        return Fault("wrong-device", "it did not compare a loss and gradient with the CPU's")
    for name, error in (("loss", agreement.loss_error), ("gradient", agreement.gradient_error)):
        if not error <= TOLERANCE:
            detail = f"the {name} differs from the CPU's by {error:.1e}, over {TOLERANCE:.0e}"
            return Fault("wrong-device", detail)
    return None


def _learning_fault(evidence: Evidence) -> Fault | None:
    problems = []
    if (threshold := evidence.threshold) is not None:
        returns = evidence.returns
        if not returns or returns[0][0] > 0 or returns[-1][0] == 0:
            problems.append("it was not evaluated both untrained and trained")
        elif returns[0][1] >= threshold:
            problems.append(f"untrained, it already scored {returns[0][1]:.4g} of {threshold:g}")
        elif returns[-1][1] <= threshold:
            problems.append(f"the return {returns[-1][1]:.4g} did not beat {threshold:g}")
    if evidence.digests[0] == evidence.digests[-1]:
        problems.append("the parameters did not change")
    return Fault("no-learning", ", and ".join(problems)) if problems else None


def _metric_fault(metric: Metric, evidence: Evidence) -> Fault | None:
    if (text := evidence.last_metric) is None:
        return Fault("no-learning", f"it printed no number that matches {metric.pattern!r}")
    if (value := read_number(text)) is None:
        return Fault(
            "no-learning",
            f"the last metric that it printed, {text!r}, is not one plain number such as 9.5: "
            "change what it prints, or the metric's pattern",
        )
    if not math.isfinite(value):
        return Fault("not-finite", f"the metric is {value}")
    if metric.at_least is not None and value < metric.at_least:
        return Fault("no-learning", f"the metric ended at {value:g}, under {metric.at_least:g}")
    if metric.at_most is not None and value > metric.at_most:
        return Fault("no-learning", f"the metric ended at {value:g}, over {metric.at_most:g}")
    return None


def proof_of(
    smoke: Smoke, evidence: Evidence
) -> Literal["learned", "updates", "metric", "exit-code", "ran"]:
    if smoke.module:
        return "updates" if evidence.threshold is None else "learned"
    if smoke.metric:
        return "metric"
    if smoke.progress:
        return "updates"
    return "ran" if smoke.run_for else "exit-code"


def outcome_of(
    fault: Fault | None, expected: Rule | None, log: str, cause: Failure | None
) -> Outcome:
    if fault is None:
        return "fixed" if expected else "pass"
    if expected is None or fault.reason in ("wrong-device", "out-of-memory"):
        return "fail"
    # The signature must be what it died of, not something that it printed on the way.
    died_of = cause.traceback if cause and fault.reason in ("import", "crash") else log
    return "known-bad" if expected.shows_in(died_of) else "fail"
