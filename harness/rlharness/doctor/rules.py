"""Rules: known faults as data, and how one is recognised in a log."""

import re
import tomllib
from datetime import date
from functools import cache
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct

from rlharness.doctor.logs import Failure, Log, read_log
from rlharness.errors import BadInput
from rlharness.files import read_text

DATA = Path(__file__).parent / "data"
_Pattern = Annotated[str, Meta(min_length=1)]
_PLACEHOLDER = re.compile(r"\$\{(\w+)\}")


class Proof(Struct, kw_only=True, frozen=True, rename="kebab", forbid_unknown_fields=True):
    """An experiment: `code` fails on `failing`, and runs once `passing` replaces its namesakes."""

    python: str
    as_of: date | None = None
    failing: list[str] = []
    passing: list[str] = []
    conda: list[str] = []
    code: str
    passing_code: str | None = None  # for a fault that no version cures


class Sighting(NamedTuple):
    failure: Failure | None  # None if the signature is outside any traceback
    values: dict[str, str]  # what the signature's named groups caught


class Rule(Struct, kw_only=True, frozen=True, rename="kebab", forbid_unknown_fields=True):
    id: Annotated[str, Meta(pattern=r"^[a-z0-9][a-z0-9.-]*$")]
    kind: Literal["drift", "setup", "code"] = "drift"
    signature: list[_Pattern] = []
    unless: list[_Pattern] = []  # any of these, beside the signature, makes it another fault
    packages: list[str] = []
    clash: list[str] = []  # the versions that are affected; `python` counts as a package
    certain: bool = False  # ordinary use of those versions meets it, so a package list is enough
    fix: list[str] = []
    adapted_after: date | None = None  # the caller's releases after this day may have adapted
    committed: date | None = None  # when the fault entered the first package's repository
    paired: bool = False  # the catalogue knows which builds of the first two packages go together
    explanation: str
    source: str | None = None
    proof: Proof | None = None

    def shows_in(self, log: str) -> bool:
        """Does this raw log bear the rule's signature?"""
        return self.find_in(read_log(log)) is not None

    def find_in(self, log: Log) -> Sighting | None:
        """All patterns must match one traceback or, if the first is outside any, the log."""
        if not (
            self.signature and log.text and re.search(self.signature[0], log.text, re.MULTILINE)
        ):
            return None
        for failure in log.failures:
            text = failure.traceback
            if (values := self._match(text, text)) is not None:
                return Sighting(failure, values)
        values = self._match(log.other_lines, log.text)
        return None if values is None else Sighting(None, values)

    def _match(self, text: str, context: str) -> dict[str, str] | None:
        values: dict[str, str] = {}
        for pattern in self.signature:
            if not (found := _search(pattern, values, text)):
                return None
            values |= {name: value for name, value in found.groupdict().items() if value}
            text = context
        return None if any(_search(one, values, context) for one in self.unless) else values


def _search(pattern: str, values: dict[str, str], text: str) -> re.Match[str] | None:
    escaped = {name: re.escape(value) for name, value in values.items()}
    return re.search(fill(pattern, escaped), text, re.MULTILINE)


class _RuleFile(Struct, forbid_unknown_fields=True):
    rules: list[Rule]


def fill(template: str, values: dict[str, str]) -> str:
    return _PLACEHOLDER.sub(lambda name: values.get(name[1], name[0]), template)


def read_rules(path: Path) -> dict[str, Rule]:
    """A file of `[[rules]]`, checked through."""
    rules: dict[str, Rule] = {}
    for rule in _decode(read_text(path), path):
        if rule.id in rules:
            raise BadInput(f"{path} has two rules named {rule.id}")
        if fault := _fault(rule):
            raise BadInput(f"{path}: rule {rule.id}: {fault}")
        rules[rule.id] = rule
    return rules


@cache
def load_rules() -> dict[str, Rule]:
    """The rules that ship. The tests check them, so that each run need not."""
    files = sorted((DATA / "rules").glob("*.toml"))
    return {rule.id: rule for path in files for rule in _decode(path.read_text("utf-8"), path)}


def _decode(text: str, path: Path) -> list[Rule]:
    try:
        return msgspec.convert(tomllib.loads(text), _RuleFile).rules
    except (tomllib.TOMLDecodeError, msgspec.ValidationError, RecursionError) as error:
        raise BadInput(f"{path} is not a file of rules: {error}") from error


def _fault(rule: Rule) -> str | None:
    from packaging.requirements import InvalidRequirement, Requirement

    groups: dict[str, str] = {}
    for pattern in rule.signature + rule.unless:
        try:
            groups |= dict.fromkeys(re.compile(fill(pattern, groups)).groupindex, "1.0")
        except re.error as error:
            return f"{pattern!r} is not a regular expression: {error}"
    groups.setdefault("cuda", "12")
    for requirement in [*rule.clash, *(fill(fix, groups) for fix in rule.fix)]:
        try:
            Requirement(requirement)
        except InvalidRequirement:
            return f"{requirement!r} is not a requirement, such as 'jax<0.4.24'"
    if not rule.signature and not rule.certain:
        return "give a `signature`"
    if rule.paired and len(rule.packages) < 2:
        return "`paired` needs two `packages`"
    if rule.certain and not rule.clash:
        return "`certain` needs the versions in `clash`"
    return None
