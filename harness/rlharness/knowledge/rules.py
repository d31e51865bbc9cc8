"""Rules: known faults as data, and how one is recognised in a log."""

import re
import tomllib
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct

from rlharness.model.errors import BadInput
from rlharness.model.rules import Rule, fill
from rlharness.system.files import read_text

DATA = Path(__file__).parent / "data"


class _RuleFile(Struct, forbid_unknown_fields=True):
    rules: list[Rule]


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
