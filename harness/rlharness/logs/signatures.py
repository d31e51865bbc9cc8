"""Finds a rule's signature, the patterns by which its fault is recognised, in a log."""

import re
from typing import NamedTuple

from rlharness.logs.tracebacks import Failure, Log, read_log
from rlharness.model.rules import Rule, fill

_GAP = "\0"
_FLAGS = re.compile(r"\(\?[a-zA-Z]+\)")
_ESCAPE_OR_SET = re.compile(r"\\(?:[xuU\d]\w*|N\{.*?\}|.)|\[\^?\]?(?:\\.|[^\]\\])*\]", re.DOTALL)
_GROUP = re.compile(r"\([^()]*\)")
_OPERATOR = re.compile(r".(?:[*?]|\{[\d,]*\})|[.^$+?]", re.DOTALL)


class SignatureMatch(NamedTuple):
    failure: Failure | None  # None if the signature is outside any traceback
    values: dict[str, str]  # the text that each named group matched


def _search(pattern: str, values: dict[str, str], text: str) -> re.Match[str] | None:
    escaped = {name: re.escape(value) for name, value in values.items()}
    return re.search(fill(pattern, escaped), text, re.MULTILINE)


def may_match(pattern: str, text: str) -> bool:
    """False if the text lacks a plain part of each alternative. It spares compiling the pattern."""
    if _FLAGS.match(pattern):
        return True
    plain, groups = _ESCAPE_OR_SET.sub(_GAP, pattern), 1
    while groups:
        plain, groups = _GROUP.subn(_GAP, plain)
    alternatives = _OPERATOR.sub(_GAP, plain).split("|")
    return any(max(alternative.split(_GAP), key=len) in text for alternative in alternatives)


def shows_in(rule: Rule, log: str) -> bool:
    """Whether the text of a log matches the rule's signature."""
    return find_signature(rule, read_log(log)) is not None


def find_signature(rule: Rule, log: Log) -> SignatureMatch | None:
    """Where the signature matches, or None.

    All its patterns must match in one traceback. If the first pattern matches outside the
    tracebacks, the others may match anywhere in the log.
    """
    if not (rule.signature and log.text and may_match(rule.signature[0], log.text)):
        return None
    if not re.search(rule.signature[0], log.text, re.MULTILINE):
        return None
    for failure in log.failures:
        text = failure.traceback
        if (values := _match(rule, text, text)) is not None:
            return SignatureMatch(failure, values)
    values = _match(rule, log.other_lines, log.text)
    return None if values is None else SignatureMatch(None, values)


def _match(rule: Rule, text: str, context: str) -> dict[str, str] | None:
    values: dict[str, str] = {}
    for pattern in rule.signature:
        if not (found := _search(pattern, values, text)):
            return None
        values |= {name: value for name, value in found.groupdict().items() if value}
        text = context
    return None if any(_search(one, values, context) for one in rule.unless) else values
