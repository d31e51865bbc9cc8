"""Finding a rule's signature in a log."""

import re
from typing import NamedTuple

from rlharness.logs.tracebacks import Failure, Log, read_log
from rlharness.model.rules import Rule, fill


class Sighting(NamedTuple):
    failure: Failure | None  # None if the signature is outside any traceback
    values: dict[str, str]  # what the signature's named groups caught


def _search(pattern: str, values: dict[str, str], text: str) -> re.Match[str] | None:
    escaped = {name: re.escape(value) for name, value in values.items()}
    return re.search(fill(pattern, escaped), text, re.MULTILINE)


def shows_in(rule: Rule, log: str) -> bool:
    """Does this raw log bear the rule's signature?"""
    return find_in(rule, read_log(log)) is not None


def find_in(rule: Rule, log: Log) -> Sighting | None:
    """All patterns must match one traceback or, if the first is outside any, the log."""
    if not (rule.signature and log.text and re.search(rule.signature[0], log.text, re.MULTILINE)):
        return None
    for failure in log.failures:
        text = failure.traceback
        if (values := _match(rule, text, text)) is not None:
            return Sighting(failure, values)
    values = _match(rule, log.other_lines, log.text)
    return None if values is None else Sighting(None, values)


def _match(rule: Rule, text: str, context: str) -> dict[str, str] | None:
    values: dict[str, str] = {}
    for pattern in rule.signature:
        if not (found := _search(pattern, values, text)):
            return None
        values |= {name: value for name, value in found.groupdict().items() if value}
        text = context
    return None if any(_search(one, values, context) for one in rule.unless) else values
