"""Telling whether two runs failed in the same way."""

import re
from dataclasses import dataclass

from rlharness.execution.job import Fault
from rlharness.execution.judge import fails_by_rule
from rlharness.knowledge.base import Knowledge
from rlharness.knowledge.diagnosis.failure import analyse
from rlharness.logs.tracebacks import Failure
from rlharness.model.rules import Rule

# What differs between two runs of one fault: paths, addresses, versions and other numbers.
VARYING = re.compile(r"(?:<\w+>|~|(?<![\w.]))/[^\s'\"():,]+|\b0x[0-9a-f]+|(?<![\w.])v?\d[\d.]*\b")
_MISSING = re.compile(r"(?:attribute|argument|named?) ['\"`]([\w.]*\w)")
_NAME_IN_CODE = re.compile(r"\b([A-Za-z]\w*[._][\w.]*\w)")


@dataclass(frozen=True)
class Symptom:
    """How a run failed: the judge's reason, the log, and the first real error in that log."""

    fault: Fault
    log: str
    error: Failure | None = None

    @property
    def cause(self) -> Failure | None:
        """What it died of. A run that hung or did not learn has none, whatever it printed."""
        return self.error if self.fault.reason in ("import", "crash") else None

    def matches(self, rule: Rule) -> bool:
        """Whether it shows the rule's signature. The rule's versions are not checked."""
        return fails_by_rule(rule, self.fault, self.log, self.cause)

    def resembles(self, other: "Symptom") -> bool:
        if self.cause and other.cause:
            return _same_error(self.cause, other.cause)
        if self.cause or other.cause or self.fault.reason != other.fault.reason:
            return False
        # A crash with no traceback is known by its signal or its exit code.
        return self.fault.reason != "crash" or self.fault.detail == other.fault.detail


def _same_error(one: Failure, other: Failure) -> bool:
    if one.type != other.type:
        return False
    same_place = _place(one) == _place(other)
    if VARYING.sub("", one.message) == VARYING.sub("", other.message):
        return bool(one.message) or same_place
    # A library rewords an error about a name that it has removed; the line that asks is the same.
    subject = _subject(one.message)
    return same_place and subject is not None and subject == _subject(other.message)


def _place(failure: Failure) -> tuple[str, ...] | None:
    """Without the line's number, which moves from release to release."""
    place = analyse(failure, Knowledge()).caller
    return place and (place.module or place.frame.path, place.frame.function, place.frame.source)


def _subject(message: str) -> str | None:
    """The name that it says is missing, or else the first that it mentions."""
    found = _MISSING.search(message) or _NAME_IN_CODE.search(VARYING.sub("", message))
    return found[1].rpartition(".")[2] if found else None
