"""The record of the rules that were proven, which `nox -s rules` writes."""

import hashlib
from functools import cache

import msgspec
from msgspec import Struct

from rlharness.knowledge.rules import DATA
from rlharness.model.rules import Rule

RECORD = DATA / "proofs.json"


class ProofResult(Struct):
    """What the experiment for one rule showed."""

    digest: str
    error: str
    failing: dict[str, str]  # the versions of the packages that the rule names
    passing: dict[str, str]


def digest(rule: Rule) -> str:
    """A hash of the fields that a proof confirms. Rewording a rule does not change it."""
    claims = [rule.id, rule.kind, rule.signature, rule.unless, rule.clash, rule.fix, rule.proof]
    return hashlib.sha256(msgspec.json.encode(claims, order="sorted")).hexdigest()[:16]


@cache
def recorded() -> dict[str, ProofResult]:
    return msgspec.json.decode(RECORD.read_bytes(), type=dict[str, ProofResult])


def is_proven(rule: Rule) -> bool:
    return rule.id in recorded() and recorded()[rule.id].digest == digest(rule)
